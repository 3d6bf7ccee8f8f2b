"""Writes patch files."""

import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from difflib import unified_diff
from pathlib import Path
from typing import Any

from toolgraft._errors import UsageError
from toolgraft._patches.apply import matches
from toolgraft._patches.diff import Hunk, parse_diff, split_lines
from toolgraft._patches.patch import FORMAT, HEADER_KEYS, Patch, check_header, parse_patch
from toolgraft._toml import toml
from toolgraft_tools.files import replacing
from toolgraft_tools.patching.draft import Changes

Header = Mapping[str, str | Sequence[str] | None]

_NO_NEWLINE = "\\ No newline at end of file\n"
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")
_NEEDS_QUOTING = re.compile('[\0-\x1f\x7f"\\\\\ud800-\udfff]')


def header_of(patch: Patch) -> dict[str, Any]:
    fields = toml.loads(patch.text.removesuffix(patch.diff))
    return {key: value for key, value in fields.items() if key != "format"}


def make_patch(header: Header, files: Changes, executables: Collection[str] = ()) -> Patch:
    text = patch_text(header, files, executables=executables)
    return parse_patch(text, Path(f"{header['name']}.patch"))


def with_header(patch: Patch, **values: str) -> Patch:
    """The patch with these keys set. The rest of its file, comments included, stays as it is."""
    text, wanted = patch.text.removesuffix(patch.diff), header_of(patch) | values
    for key, value in values.items():
        line = f"{key} = {json.dumps(value)}"
        text, count = re.subn(rf"""(?m)^{key} *= *("[^"\n]+"|'[^'\n]+')""", line, text)
        text = text if count else f"{text.rstrip()}\n{line}\n\n"
    edited = None
    with suppress(UsageError):  # TOML has other ways to write a key
        edited = parse_patch(text + patch.diff, patch.path)
    if edited is None or header_of(edited) != wanted:
        edited = parse_patch(f"{header_text(wanted)}\n{patch.diff}", patch.path)
    return replace(edited, is_own=patch.is_own)


def save_patches(patches: Mapping[Path, Patch]) -> None:
    save_texts({file: patch.text for file, patch in patches.items()})


def save_texts(texts: Mapping[Path, str]) -> None:
    """All are written before any is renamed into place, so a full disk loses no earlier file."""
    with ExitStack() as stack:
        for file, text in texts.items():
            file.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(replacing(file)).write_bytes(text.encode())


def patch_text(
    header: Header, files: Changes, context: int = 3, executables: Collection[str] = ()
) -> str:
    """A file's hunks get more than `context` lines if they would otherwise be ambiguous."""
    diffs = [
        _diff(path, *texts, context, path in executables) for path, texts in sorted(files.items())
    ]
    if not any(diffs):
        raise UsageError("A patch must change something, and these files are the same.")
    return f"{header_text(header)}\n{''.join(diffs)}"


def header_text(header: Header) -> str:
    given = {
        key: value if isinstance(value, str) else list(value)
        for key, value in header.items()
        if value
    }
    values = {"format": FORMAT, **given}
    try:
        check_header(values)
    except ValueError as error:
        raise UsageError(f"Cannot write this patch: {error}.") from None
    # JSON's strings and lists are TOML's too, once DEL is escaped.
    text = "".join(
        f"{key} = {json.dumps(values[key], ensure_ascii=False)}\n"
        for key in HEADER_KEYS
        if key in values
    )
    if _NOT_TEXT.search(text):
        raise UsageError("Cannot write this patch: its header is not UTF-8.")
    return text.replace("\x7f", "\\u007f")


def _diff(path: str, old: str | None, new: str | None, context: int, is_executable: bool) -> str:
    if old == new:
        return ""
    if _NEEDS_QUOTING.search(path):
        raise UsageError(f"A patch cannot name the file {path!r}; rename it.")
    head = f"diff --git a/{path} b/{path}\n"
    if old is None or new is None:
        head += (
            f"{'new' if old is None else 'deleted'} file mode 100{755 if is_executable else 644}\n"
        )
    name = f"{path}\t" if " " in path else path
    names = (
        "/dev/null" if old is None else f"a/{name}",
        "/dev/null" if new is None else f"b/{name}",
    )
    before, after = split_lines(old or ""), split_lines(new or "")
    context = max(context, 1)
    while True:
        diff = head + "".join(_ended(unified_diff(before, after, *names, n=context)))
        if _NOT_TEXT.search(diff):
            raise UsageError(f"{path} is not UTF-8 text, which a patch cannot hold; leave it out.")
        if context >= max(len(before), len(after)) or all(
            _has_one_place(before, hunk) and _has_one_place(after, hunk.inverse())
            for hunk in parse_diff(diff)[0].hunks
        ):
            return diff
        context *= 2


def _has_one_place(lines: Sequence[str], hunk: Hunk) -> bool:
    """Whether the hunk would find its place even without its line number."""
    return len(matches(lines, hunk)) == 1 and not matches(lines, hunk.inverse())


def _ended(lines: Iterator[str]) -> Iterator[str]:
    return (line if line.endswith("\n") else f"{line}\n{_NO_NEWLINE}" for line in lines)
