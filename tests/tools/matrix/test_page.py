"""The page, opened from a file in headless Chromium."""

import json
from dataclasses import replace
from itertools import combinations

import pytest

from matrix_support import LEAK, MARKUP, STOCK, record, run_cli, toy_engine
from toolgraft._registry import installed
from toolgraft_tools.compat.cases import shipped_cases

pytestmark = pytest.mark.browser
NARROW = {"width": 375, "height": 700}
DASH, CROSS = "\N{EN DASH}", "\N{MULTIPLICATION SIGN}"


@pytest.fixture(scope="module")
def browser():
    from screenshot import chromium  # here, so that the other tests need no playwright

    with chromium() as started:
        yield started


@pytest.fixture
def shipped(browser, monkeypatch, capsys, tmp_path):
    """Opens the page. At the end, it must have made no request and logged no error."""
    context, requests, errors = browser.new_context(offline=True), [], []
    context.set_default_timeout(20_000)
    context.on("request", lambda request: requests.append(request.url))
    context.on("console", lambda message: errors.append(message.text))
    context.on("weberror", lambda error: errors.append(error.error))
    path = tmp_path / "page" / "index.html"

    def show(*arguments):
        run_cli(monkeypatch, capsys, "matrix", "--html", path.parent, *arguments)
        page = context.new_page()
        page.goto(path.as_uri())
        return page

    yield show
    context.close()
    assert (set(requests), errors) == ({path.as_uri()}, [])


@pytest.fixture
def page(shipped, monkeypatch, tmp_path):
    toy_engine(monkeypatch, tmp_path)
    return shipped("--side", "toolgraft")


def cell(page, version):
    return page.get_by_label(f"acme/Toy-7B on toy {version}:")


def signs(page):
    return page.locator("tr:has-text('acme/Toy-7B') td").all_inner_texts()


def names(page):
    return page.locator("tbody th:visible").all_inner_texts()


def test_the_switch(page):
    assert signs(page) == ["·", DASH, "?", "?", "✓", "✓", CROSS, "✓"]
    page.get_by_role("radio", name="stock").check()
    assert signs(page) == ["·", DASH, "?", "?", "10", "15", CROSS, "90"]
    assert "does not guarantee that the weights run" in page.inner_text("header")


def test_the_states_differ_without_colour(page):
    look = """cell => {
        const style = getComputedStyle(cell);
        return [cell.textContent, style.backgroundImage !== "none", style.boxShadow !== "none"];
    }"""
    looks = [cell(page, version).evaluate(look) for version in ("0.9", "2.0", "2.0.1", "2.1")]
    assert all(one != other for one, other in combinations(looks, 2))
    assert "older code" in cell(page, "2.1").get_attribute("aria-label")


def test_search_and_filters(page):
    page.fill("#search", " TOY-70  kimi_k2")
    assert names(page) == ["acme/Toy-70B"]
    page.get_by_label("measured releases only").check()
    assert page.locator(".version").all_inner_texts() == ["2.0.1", "2.1", "3.1"]
    assert names(page) == ["acme/Toy-70B"]
    page.fill("#search", "(<b>")
    assert names(page) == []
    assert page.is_visible("#empty")


def test_a_cell_shows_flags_patches_and_cases(page):
    cell(page, "2.0.1").click()
    assert page.text_content(".launch") == (
        "toolgraft patch apply\nvllm serve acme/Toy-7B --enable-auto-tool-choice"
        " --tool-call-parser graft_kimi_k2 --reasoning-parser graft_kimi_k2 --config '{\"a\": 1}'"
    )
    assert "fix: Fix the serving code" in page.inner_text("aside")
    page.get_by_role("button", name="stock").click()
    assert "--tool-call-parser toy_calls" in page.text_content(".launch")
    assert "loses calls made in unclosed reasoning" in page.inner_text("aside")
    assert page.locator("aside details[open] dd").all_inner_texts()[:2] == ['["f"]', "[]"]
    outside = page.text_content("aside details:has-text('suite/one')")
    assert "Incorrect fields: calls[0].arguments" in outside
    assert "toolgraft compat toy==2.0.1 --format kimi_k2" in outside


def test_cells_without_a_score_say_why(page):
    for version, words in [
        ("0.9", "does not list"),
        ("1.0", "1.1 and later"),
        ("2.0", "not measured"),
        ("2.1", "code has changed"),
        ("3.0", "Its wheel needs a GPU."),
    ]:
        cell(page, version).click()
        assert words in page.inner_text("aside")
        assert page.is_visible(".launch") == (version >= "2")


def test_model_output_stays_text(page):
    page.get_by_role("radio", name="stock").check()
    cell(page, "3.1").click()
    assert page.inner_text("aside details[open] dd.actual") == json.dumps(f"Hi{MARKUP}")
    assert page.locator("img, b").count() == 0
    assert page.title() != "run"


def test_the_keyboard(page):
    page.keyboard.press("/")
    page.keyboard.type("toy-7")
    for key in (*5 * ["Tab"], "ArrowDown", "ArrowDown", "End", "ArrowLeft", "Enter"):
        page.keyboard.press(key)
    assert page.inner_text("h2") == "acme/Toy-70B on toy 3.0"
    page.keyboard.press("ArrowUp")
    assert page.inner_text("h2") == "acme/Toy-7B on toy 3.0"
    page.keyboard.press("Tab")
    assert page.locator("aside :focus").count() == 1
    page.keyboard.press("Escape")
    assert page.is_hidden("aside")
    assert page.get_attribute(":focus", "aria-label").startswith("acme/Toy-7B on toy 3.0:")


def test_the_shipped_page_on_a_phone(shipped):
    page = shipped()
    page.set_viewport_size(NARROW)
    count = sum(len(family.models) for family in installed().models.values())
    assert page.locator("tbody tr").count() == count
    page.locator('[aria-label^="moonshotai/Kimi-K2.5 on vllm 0.35.0:"]').click()
    assert page.evaluate("document.documentElement.scrollWidth") == NARROW["width"]
    table = page.locator("#scroller").bounding_box()
    assert page.locator("tr:has(td.chosen) th").bounding_box()["x"] == table["x"]
    assert page.locator(".engine").last.bounding_box()["y"] == pytest.approx(table["y"], abs=1)
    assert page.locator("aside").evaluate("panel => panel.scrollWidth <= panel.clientWidth")
    assert "expected" in page.inner_text("aside details[open]")
    page.select_option("#release", "vllm==0.14.1")
    page.select_option("#to", "vllm==0.15.1")
    assert page.evaluate("document.documentElement.scrollWidth") == NARROW["width"]
    assert page.locator("#scroller").evaluate("list => list.scrollWidth <= list.clientWidth")


def test_it_opens_on_stock_and_explains_itself(shipped, monkeypatch, tmp_path):
    toy_engine(monkeypatch, tmp_path)
    page = shipped()
    page.set_viewport_size(NARROW)
    assert signs(page)[-1] == "90"
    for words in ("toolgraft adds", "Each cell is", "pip install"):
        assert words in page.inner_text("#intro")


def test_every_view_has_an_address(page):
    page.locator("#search").press_sequentially("toy-7b")
    page.get_by_role("radio", name="stock").check()
    cell(page, "2.1").click()
    assert page.url.endswith("#side=stock&q=toy-7b&model=acme/Toy-7B&cell=toy==2.1")
    page.reload()
    assert page.inner_text("aside h2") == "acme/Toy-7B on toy 2.1"
    assert (names(page), signs(page)[-1]) == (["acme/Toy-7B"], "90")
    page.go_back()
    assert page.is_hidden("aside")
    page.go_back()
    assert signs(page)[-1] == "✓"
    page.go_back()
    assert (page.input_value("#search"), len(names(page))) == ("", 3)


def test_an_address_that_names_nothing_is_ignored(page):
    page.goto(page.url + "#side=a]&engine=b&release=c&to=d&model=acme/Toy-7B&cell=toy==7&%")
    assert len(names(page)) == 3
    assert page.is_hidden("aside")


def section(page, title):
    return page.locator(f"#report details:has(summary:has-text('{title}')) li").all_text_contents()


def test_what_one_release_serves(shipped, monkeypatch, tmp_path):
    toy = toy_engine(monkeypatch, tmp_path)
    record(toy, "2.1", "stock", 14, *(replace(LEAK, case=name) for name in "abcdef"))
    page = shipped()
    page.select_option("#release", "toy==2.1")
    assert (section(page, "Serves well"), len(section(page, "Fails more"))) == ([], 2)
    page.select_option("#release", "toy==3.1")
    assert section(page, "Serves well")[0] == "acme/Toy-7B: 18 of 20 pass in ordinary use"
    assert section(page, "Not measured") == ["beta/Other-1B: not measured"]
    page.get_by_role("link", name="acme/Toy-70B").click()
    assert page.inner_text("aside h2") == "acme/Toy-70B on toy 3.1"
    page.keyboard.press("Escape")
    assert page.inner_text(":focus") == "acme/Toy-70B"


def test_guessed_flags_are_marked_wherever_a_score_is(shipped, monkeypatch, tmp_path):
    toy = toy_engine(monkeypatch, tmp_path)
    del installed().models["Toy"].builtin["toy"]
    record(toy, "3.1", "stock", 20, names=replace(STOCK, tool="other"))
    page = shipped()
    assert cell(page, "3.1").get_attribute("aria-label").endswith("with guessed flags")
    assert cell(page, "3.1").evaluate("cell => getComputedStyle(cell).fontStyle") == "italic"
    page.select_option("#release", "toy==3.1")
    assert section(page, "Serves well")[0].endswith("in ordinary use, with guessed flags")


def test_a_frontend_that_needs_no_flags_is_not_said_to_lack_a_parser(shipped):
    page = shipped("gpt-oss")
    page.get_by_label("openai/gpt-oss-20b on vllm 0.35.0 Rust:").click()
    assert "It parses this model with no parser flags." in page.inner_text("aside")
    assert "not judged" not in page.inner_text("aside")


def test_damaged_cases_do_not_decide_what_a_release_serves_well(shipped, monkeypatch, tmp_path):
    toy = toy_engine(monkeypatch, tmp_path)
    failures = (replace(LEAK, case=name, damaged=True) for name in "abcdef")
    record(toy, "2.1", "stock", 14, *failures, damaged_total=6)
    page = shipped()
    page.select_option("#release", "toy==2.1")
    expected = "acme/Toy-7B: 14 of 20 pass in ordinary use; well-formed: 14 of 14"
    assert section(page, "Serves well")[0] == expected


@pytest.mark.parametrize("pair", ["sglang==0.5.9 sglang==0.5.10", "vllm==0.14.1 vllm==0.35.0"])
def test_two_releases_compare_as_on_the_command_line(shipped, monkeypatch, capsys, pair):
    old, new = pair.split()
    answer = json.loads(run_cli(monkeypatch, capsys, "compare", old, new, "--json").stdout)
    page = shipped("--engine", old, "--engine", new)
    page.select_option("#release", old)
    page.select_option("#to", new)
    shown = page.locator("li:has(.change)").evaluate_all(
        "items => items.map(item => [...item.querySelectorAll(':scope > strong, .change')]"
        ".map(part => part.textContent))"
    )
    expected = []
    for model in answer["models"]:
        lists = {}
        for key in "fixed", "broken":
            wrong = (x for x in model[key] if x not in model["policy"])
            lists[key] = [f"{x} (damaged)" if x in model["damaged"] else x for x in wrong]
            lists[f"{key}, policy"] = [x for x in model[key] if x in model["policy"]]
        lists |= {f"{x}, multi-token": model[f"{x}_multi_token"] for x in ("fixed", "broken")}
        if lines := [f"{label}: {', '.join(cases)}" for label, cases in lists.items() if cases]:
            expected.append([model["model"], *lines])
    assert shown == expected != []
    loading = [each for each in answer["models"] if each["loads"] == [False, True]]
    assert len(section(page, "Start to load")) == len(loading)
    added = ", ".join(answer["reasoning_parsers"]["added"])
    assert f"Reasoning parsers added: {added}" in page.inner_text("#report")


def test_a_failing_case_shows_its_raw_output_as_text(shipped, monkeypatch, tmp_path):
    leak = replace(shipped_cases()[0], format="kimi_k2", id="leak", text=f"Hi{MARKUP}")
    cases = [leak, replace(leak, format="hermes", text="another format's")]
    monkeypatch.setattr("toolgraft_tools.cli.matrix.shipped_cases", lambda: cases)
    toy_engine(monkeypatch, tmp_path)
    page = shipped()
    cell(page, "3.1").click()
    assert page.locator(".raw").all_text_contents() == [f"Hi{MARKUP}"]
    assert page.locator("img, b").count() == 0


def test_install_and_launch_commands_can_be_copied(shipped):
    page = shipped("deepseek-ai/DeepSeek-V3.1", "--engine", "vllm==0.13.0")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.locator('[aria-label^="deepseek-ai/DeepSeek-V3.1 on"]').click()
    copied = []
    for button in page.locator(".copy").all():
        button.click()
        button.get_by_text("Copied").wait_for()
        copied.append(page.evaluate("navigator.clipboard.readText()"))
    template = "examples/tool_chat_template_deepseekv31.jinja"
    assert copied[0].splitlines() == [
        "pip install vllm==0.13.0",
        f"curl -fL --create-dirs -o {template} "
        f"'https://raw.githubusercontent.com/vllm-project/vllm/v0.13.0/{template}'",
    ]
    assert copied[1].startswith("vllm serve deepseek-ai/DeepSeek-V3.1 ")
    assert f" --chat-template {template}" in copied[1]
    assert page.locator(".raw").count() > 0


def test_a_start_up_error_stays_with_its_model(shipped, monkeypatch, tmp_path):
    toy = toy_engine(monkeypatch, tmp_path)
    record(toy, "3.1", "stock", 0, refused="Error: parser 'other' is broken", family="Other")
    page = shipped()
    page.get_by_label("beta/Other-1B on toy 3.1:").click()
    assert "is broken" in page.inner_text("aside")
    cell(page, "3.1").click()
    assert "is broken" not in page.inner_text("aside")
    assert "18 of 20 pass" in page.inner_text("aside")


def test_the_panel_closes_when_a_filter_hides_its_cell(page):
    cell(page, "2.0").click()
    page.fill("#search", "toy")
    assert page.is_visible("aside")
    page.check("#measured")
    assert page.is_hidden("aside")
    cell(page, "2.1").click()
    page.fill("#search", "other")
    assert page.is_hidden("aside")


def test_search_takes_names_as_people_write_them(shipped):
    page = shipped("--engine", "vllm==0.35.0")
    for typed, model, is_similar in [
        ("llama3", "meta-llama/Llama-3.1-8B-Instruct", False),
        ("glm4.5", "zai-org/GLM-4.5", False),
        ("https://huggingface.co/zai-org/GLM-4.5/tree/main?x=1", "zai-org/GLM-4.5", False),
        ("hf.co/moonshotai/Kimi-K2.5", "moonshotai/Kimi-K2.5", False),
        ("zai-org/GLM-4.5-Air-FP8", "zai-org/GLM-4.5-Air", True),
        (
            "RedHatAI/Meta-Llama-3.1-8B-Instruct-FP8-dynamic",
            "meta-llama/Llama-3.1-8B-Instruct",
            True,
        ),
    ]:
        page.fill("#search", typed)
        found = page.locator("tbody tr:not([hidden]) th").all_text_contents()
        assert model in [name.removesuffix(" *") for name in found], typed
        assert (len(found) < 20, page.is_visible("#similar")) == (True, is_similar), typed


def test_the_keyboard_goes_from_the_search_box_to_a_cell(page):
    page.keyboard.press("/")
    page.keyboard.type("other")
    for key in ("ArrowDown", "End", "Enter"):
        page.keyboard.press(key)
    assert page.inner_text("aside h2") == "beta/Other-1B on toy 3.1"


def test_a_cell_is_ordinary_use_and_its_details_split_the_cases(shipped, monkeypatch, tmp_path):
    toy = toy_engine(monkeypatch, tmp_path)
    multi_token = replace(LEAK, case="fast", modes=("step-3",))
    policy = replace(LEAK, case="cut", kinds=("POLICY",), damaged=True)
    record(toy, "3.1", "stock", 18, multi_token, policy, damaged_total=4)
    page = shipped()
    assert cell(page, "3.1").inner_text() == "95"
    cell(page, "3.1").click()
    facts = page.inner_text("#facts")
    assert "19 of 20 pass in ordinary use, 18 with multi-token steps too" in facts
    assert "well-formed: 16 of 16 pass" in facts
    assert "damaged or cut: 3 of 4 pass, 1 different only in policy" in facts
    summaries = page.locator("#facts summary").all_inner_texts()
    assert summaries == ["cut (damaged or cut, policy)", "fast (multi-token only)"]


def test_the_other_frontend_has_a_column_and_an_address(shipped, monkeypatch, tmp_path):
    toy = toy_engine(monkeypatch, tmp_path)
    record(toy, "3.1", "frontend", 12)
    record(toy, "3.1", "frontend-proxy", 20)
    page = shipped()
    assert signs(page)[-2:] == ["90", "60"]
    cell(page, "3.1 Go").click()
    page.reload()
    assert page.url.endswith("cell=toy==3.1/Go")
    launch = page.inner_text(".commands.launch")
    assert launch.startswith("VLLM_USE_RUST_FRONTEND=1 vllm serve acme/Toy-7B --enable-auto")
    page.get_by_role("radio", name="toolgraft").check()
    assert "graft_" not in page.inner_text(".commands.launch")
    assert page.inner_text(".commands.proxy").startswith("toolgraft proxy --upstream")
    assert page.inner_text(".commands.install") == 'pip install toy==3.1 ".[proxy]"'
