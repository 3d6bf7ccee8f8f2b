"""Saves outputs as cases that `toolgraft compat --cases` replays. It runs in the background."""

import fcntl
import json
import logging
import os
from functools import cache
from pathlib import Path
from typing import Any

from toolgraft._api import parse
from toolgraft._files import MAX_FILE_BYTES

MAX_CASE_BYTES = 2**20


def save_case(folder: Path, label: str, format: str, text: str, cut: bool, **options: Any) -> None:
    """`options` are the `thinking`, `tools` and `prior_calls` that the text was parsed with."""
    message = parse(text, format, truncated=cut, **options)
    as_calls = parse(text, format, truncated=cut, invalid_calls="call", **options).tool_calls
    if cut or any(call.invalid for call in as_calls):
        options["ignore_invalid_calls"] = True
    calls = [{"name": c.name, "arguments": json.loads(c.arguments)} for c in message.tool_calls]
    expected = {"reasoning": message.reasoning, "content": message.content, "tool_calls": calls}
    case = {"version": 1, "id": f"{label}-{os.urandom(6).hex()}", "format": format, "text": text}
    case |= {"finish": "length" if cut else "stop", **options, "expected": expected}
    line = json.dumps(case, ensure_ascii=False).encode(errors="backslashreplace") + b"\n"
    try:
        if len(line) <= MAX_CASE_BYTES:
            _append(folder / f"{format}.jsonl", line)
    except OSError as error:
        _warn_once(f"toolgraft cannot save outputs in {folder}: {error.strerror}.")


def _append(path: Path, line: bytes) -> None:
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NOFOLLOW
    with os.fdopen(os.open(path, flags, 0o600), "ab", buffering=0) as file:
        fcntl.flock(file, fcntl.LOCK_EX)  # each API worker appends to the same file
        size = os.fstat(file.fileno()).st_size
        if size + len(line) > MAX_FILE_BYTES:
            _warn_once(f"toolgraft saves no more outputs in {path}, which is full; move it away.")
        elif file.write(line) < len(line):
            file.truncate(size)  # half a line would make the file unreadable
            _warn_once(f"toolgraft cannot save outputs in {path.parent}: the disk is full.")


@cache
def _warn_once(message: str) -> None:
    logging.getLogger("toolgraft").warning("%s", message)
