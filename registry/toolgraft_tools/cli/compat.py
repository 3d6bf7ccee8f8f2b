from collections.abc import Iterator
from contextlib import contextmanager
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from toolgraft._errors import ToolgraftError, UsageError
from toolgraft._registry import installed
from toolgraft.catalog import Release
from toolgraft_tools.cli.output import JsonFlag, print_json, print_line, report
from toolgraft_tools.cli.proxy import check_proxy_extra
from toolgraft_tools.compat.case_selection import select_cases
from toolgraft_tools.matrix.score import OUR_REFUSAL

if TYPE_CHECKING:
    from toolgraft_tools.compat.compare import Comparison

JSON_VERSION = 1


def compat(
    releases: Annotated[
        list[str], typer.Argument(metavar="ENGINE==VERSION...", help="The releases to test.")
    ],
    formats: Annotated[
        list[str] | None,
        typer.Option("--format", help="Test only this format. With --model, the model's format."),
    ] = None,
    cases: Annotated[
        Path | None, typer.Option(help="A case file to replay instead of the built-in cases.")
    ] = None,
    results: Annotated[
        Path | None, typer.Option(help="A folder to save scores in and resume from.")
    ] = None,
    patches: Annotated[bool, typer.Option(help="Apply patches to the grafted server.")] = True,
    conda: Annotated[bool, typer.Option(help="Install torch with conda, if available.")] = True,
    proxy: Annotated[
        bool, typer.Option("--proxy", help="Test the proxy on a stock server, instead of a graft.")
    ] = False,
    as_json: JsonFlag = False,
    model: Annotated[
        str | None,
        typer.Option(metavar="DIR|ID", help="Use this model's own tokenizer and chat template."),
    ] = None,
    generate: Annotated[
        bool, typer.Option("--generate", help="With --model, generate with its real weights.")
    ] = False,
    prompts: Annotated[
        list[str] | None, typer.Option("--prompt", help="With --model, send only this prompt.")
    ] = None,
    trust_remote_code: Annotated[
        bool, typer.Option("--trust-remote-code", help="With --model, allow its custom code.")
    ] = False,
    details: Annotated[
        bool, typer.Option("--details", help="Also print each case and each failure.")
    ] = False,
) -> None:
    """Compare the stock parsers with toolgraft on a release's real server. Needs no GPU.

    Example: toolgraft compat ENGINE==VERSION --model DIR
    """
    wanted = [installed().release(release) for release in dict.fromkeys(releases)]
    with compat_extra():
        from toolgraft_tools.compat.environment import check_runnable
    for release in wanted:
        check_runnable(release)
    if model is None:
        flags = "--generate", "--prompt", "--trust-remote-code"
        if flag := next(compress(flags, (generate, prompts, trust_remote_code)), None):
            raise UsageError(f"{flag} needs a model; add --model DIR or --model OWNER/NAME.")
        found = _replay(wanted, formats or [], cases, results, patches, conda, proxy)
    elif proxy:
        raise UsageError("--proxy replays cases with a stand-in model; omit --model.")
    elif cases or results or len(formats or ()) > 1:
        raise UsageError(
            "--model has its own prompts and one format; omit --cases and --results, and give "
            "--format at most once."
        )
    else:
        with compat_extra():
            from toolgraft_tools.compat.model.prompts import select_prompts
            from toolgraft_tools.compat.model.runner import compare_model
            from toolgraft_tools.compat.model.tested_model import find_model
        chosen, format = select_prompts(prompts or ()), formats[0] if formats else None
        tested = find_model(model, format, generate, trust_remote_code, report)
        options = {"generate": generate, "patched": patches, "use_conda": conda}
        found = list(compare_model(wanted, tested, chosen, report=report, **options))
    raise typer.Exit(_show(found, bool(formats or cases or model), as_json, details))


def _replay(
    releases: list[Release],
    formats: list[str],
    cases: Path | None,
    folder: Path | None,
    patches: bool,
    conda: bool,
    proxy: bool,
) -> "list[Comparison]":
    by_format = select_cases(formats, cases)
    with compat_extra():
        from toolgraft_tools.compat.compare import compare
        from toolgraft_tools.compat.result_file import ResultFile
    if proxy:
        check_proxy_extra()
    stores = [ResultFile(release, folder) for release in releases]
    return [
        comparison
        for release, stored in zip(releases, stores, strict=True)
        for comparison in compare(release, by_format, patches, stored, report, conda, proxy)
    ]


def _show(found: "list[Comparison]", is_chosen: bool, as_json: bool, details: bool) -> int:
    """Print the results, and return the exit status."""
    from toolgraft_tools.cli import compat_report

    if as_json:
        print_json({"version": JSON_VERSION, "results": list(map(compat_report.as_json, found))})
    else:
        compat_report.print_summary(found, is_chosen)
        if details:
            compat_report.print_details(found)
        else:
            print_line("Add --details to see each case.")
    # A format that toolgraft refuses by design is a failure only if the user asked for it.
    scores = [each.toolgraft for each in found]
    scores = [s for s in scores if is_chosen or not (s.refused or "").startswith(OUR_REFUSAL)]
    has_failed = any(score.passed < score.total for score in scores)
    return int(has_failed or any(map(compat_report.unexpected_differences, found)))


def prune(
    days: Annotated[float, typer.Option(min=0, help="Keep those used within this many days.")] = 30,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List them, but delete nothing.")
    ] = False,
) -> None:
    """Delete engine environments that `compat` has not used recently.

    Example: toolgraft prune --days 7
    """
    with compat_extra():
        from toolgraft_tools.compat import environment
    for folder in environment.prune(days, report, dry_run):
        print_line(folder.name)


@contextmanager
def compat_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise ToolgraftError(
            f"compat needs {error.name}; in the clone, run: pip install '.[compat]'"
        ) from None
