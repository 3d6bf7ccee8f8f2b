"""The manual stays true to the code."""

import re

import pytest
from packaging.version import Version

from reference_pages import commands
from support import ROOT, cli
from toolgraft._registry import installed
from toolgraft_tools.compat.cases import load_cases, shipped_cases
from toolgraft_tools.compat.scenario_cases import scenario_cases
from toolgraft_tools.matrix.score_files import measurements

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    prose = re.sub(r"(?ms)^```.*?^```|^    [^\n]*|`[^`\n]*`", "", page.read_text("utf-8"))
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    unlinked = {page.name for page in PAGES if f"({page.relative_to(ROOT)}" not in readme}
    assert unlinked == {"README.md"}


def test_the_readme_s_python_runs():
    (program,) = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"))
    names = {}
    exec(program, names)
    assert names["message"].content


def test_the_readme_s_example_is_a_measured_case():
    raw = re.search(r"```\n(.*)\n```", (ROOT / "README.md").read_text("utf-8"))[1]
    cases = load_cases(ROOT / "plugins/toolgraft_formats/cases/kimi_k2.jsonl")
    (case,) = [case for case in cases if case.text == raw]
    scores = measurements(installed().engines["vllm"], "kimi_k2")
    stock, grafted = (
        scores[Version("0.13.0"), side, "Kimi K2.5"].score for side in ("stock", "toolgraft")
    )
    (failure,) = [each for each in stock.failures if each.case == case.id]
    assert [each.field for each in failure.differences] == ["calls", "reasoning", "finish_reason"]
    assert (len(failure.modes), grafted.failures) == (4, ())


def test_the_architecture_page_names_what_exists():
    page = (ROOT / "docs/architecture.md").read_text("utf-8")
    paths = [path.as_posix() for top in ("registry", "plugins") for path in (ROOT / top).rglob("*")]
    for name in re.findall(r"`([\w/]+(?:\.py|/))`", page):
        assert any(path.endswith("/" + name.rstrip("/")) for path in paths), name
    packages = {path.parent.name for path in ROOT.glob("registry/*/*/__init__.py")}
    assert {name for name in packages if f"{name}/" not in page} == set()


def test_every_setting_is_described():
    sources = [*ROOT.glob("registry/**/*.py"), *ROOT.glob("plugins/**/*.py")]
    read = {name for path in sources for name in re.findall(r'"(TOOLGRAFT_\w+)"', path.read_text())}
    for_users = {name for name in read if not name.startswith("TOOLGRAFT_SCRIPTED_")}
    assert for_users == set(re.findall(r"TOOLGRAFT_\w+", (ROOT / "docs/reference.md").read_text()))


def test_each_command_s_help_has_an_example_of_it():
    for path, command in commands():
        assert f"Example: {path}" in command.help


def test_the_shell_completes_commands_and_options():
    def completed(line):
        words = {"COMP_WORDS": line, "COMP_CWORD": len(line.split()) - 1}
        return cli(_TOOLGRAFT_COMPLETE="complete_bash", **words).stdout.split()

    assert completed("toolgraft re") == ["repair", "releases"]
    assert completed("toolgraft patch apply --dr") == ["--dry-run"]


@pytest.mark.parametrize("group", [[], ["patch"]])
def test_help_keeps_each_summary_whole_in_a_narrow_terminal(group):
    listed = cli(*group, "--help", COLUMNS=50).stdout.partition("Commands:")[2]
    assert listed.strip().endswith(".")
    assert "..." not in listed


def test_the_counts_of_cases_are_the_shipped_ones():
    page = (ROOT / "docs/scores.md").read_text("utf-8")
    assert f"| Shared scenarios | {len(scenario_cases()):,} |" in page
    assert f"cases` | {len(shipped_cases())} |" in page


def test_the_readme_s_counts_are_the_shipped_ones():
    readme, registry = " ".join((ROOT / "README.md").read_text("utf-8").split()), installed()
    models = sum(len(family.models) for family in registry.models.values())
    assert f"for {models} models" in readme
    assert f"There are {len(registry.formats)} [formats]" in readme
