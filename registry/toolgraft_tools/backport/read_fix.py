"""Reads a fix from a file, standard input, a URL, a clone or a pull request."""

import re
import sys
from dataclasses import replace
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from toolgraft._errors import ToolgraftError, UsageError
from toolgraft._files import MAX_FILE_BYTES, decode, read_text
from toolgraft._patches.diff import FileDiff
from toolgraft.catalog import Engine
from toolgraft_tools.backport import clone
from toolgraft_tools.backport.diff_headers import parse_commits
from toolgraft_tools.backport.file_filter import select
from toolgraft_tools.backport.upstream_fix import Fix
from toolgraft_tools.patching.mail import Origin, squashed

_SHORT_PULL = re.compile(r"[\w.-]+/[\w.-]+#\d+")


def read_fix(source: str, repository: Path | None, engine: Engine) -> Fix:
    if repository:
        fix = clone.read_revisions(repository, source, engine)
    elif source == "-" and sys.stdin:
        text = decode(sys.stdin.buffer.read(MAX_FILE_BYTES + 1), "Standard input")
        fix = _from_text(text, "Standard input", Fix("backport", ""))
    elif re.match(r"https?://", source, re.IGNORECASE) or _SHORT_PULL.fullmatch(source):
        fix = _from_web(source)
    elif not Path(source).exists() and clone.has_revisions(Path(), source):
        fix = clone.read_revisions(Path(), source, engine)
    elif not Path(source).exists() or Path(source).is_dir():
        raise UsageError(
            f"{source} is not a file, URL or pull request; for a commit or a range, name its clone "
            "with --repo."
        )
    else:
        fix = _from_text(read_text(Path(source)), source, Fix(Path(source).stem, ""))
    fix.name = as_name(fix.name) or "backport"
    fix.title = " ".join(fix.title.split()) or f"Backport of {fix.name}"
    select(fix, engine)
    return fix


def _from_web(source: str) -> Fix:
    import httpx  # slow to import, and often not needed

    from toolgraft_tools.backport import github
    from toolgraft_tools.releases import web

    origin = web.shown(source)
    try:
        with web.client() as client:
            if pull := github.pull_request(source):
                fix, body = github.read_pull(client, pull)
            else:
                with client.stream("GET", source) as response:
                    body = web.read_limited(response.raise_for_status(), MAX_FILE_BYTES)
                fix = Fix(PurePosixPath(urlsplit(source).path).stem, "", origin)
    except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
        if isinstance(error, ToolgraftError):
            raise
        raise ToolgraftError(
            f"Cannot fetch {origin} ({web.reason(error)}); check the address and the "
            "connection, or save the diff and give the file."
        ) from None
    return _from_text(decode(body, origin), origin, fix)


def as_name(text: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", text.lower()))[:60].strip("-")


def _from_text(text: str, origin: str, fix: Fix) -> Fix:
    commits = read_commits(text, origin)
    fix.diffs = [diff for _, diffs in commits for diff in diffs]
    for diff in fix.diffs:  # line ends are those of the target's files
        diff.hunks = [
            replace(hunk, old=_with_lf(hunk.old), new=_with_lf(hunk.new)) for hunk in diff.hunks
        ]
    if fix.origin == Origin():
        fix.origin = squashed([each for each, _ in commits])
    fix.title = fix.title or fix.origin.subject
    return fix


def _with_lf(lines: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(line.replace("\r\n", "\n") for line in lines)


def read_commits(text: str, origin: str) -> list[tuple[Origin, list[FileDiff]]]:
    try:
        commits = parse_commits(text)
    except ValueError as error:
        raise UsageError(f"{origin} is a malformed diff: {error}.") from None
    if not commits:
        raise UsageError(f"{origin} contains no diff; give a .patch or .diff as git writes it.")
    return commits
