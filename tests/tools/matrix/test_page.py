"""The page, opened from a file in headless Chromium."""

import json
from itertools import combinations

import pytest

from matrix_support import MARKUP, run_cli, toy_engine
from toolgraft._registry import installed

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
    assert (requests, errors) == ([path.as_uri()], [])


@pytest.fixture
def page(shipped, monkeypatch, tmp_path):
    toy_engine(monkeypatch, tmp_path)
    return shipped()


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
    for key in (*4 * ["Tab"], "ArrowDown", "ArrowDown", "End", "ArrowLeft", "Enter"):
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
    page = shipped("--side", "stock")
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
