"""The matrix as one static HTML page, which contains its own style, script and data."""

import base64
import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from string import Template

from toolgraft._errors import UsageError
from toolgraft_tools.matrix.grid import Row
from toolgraft_tools.matrix.page.data import Outputs, page_data
from toolgraft_tools.matrix.score import Side

_SOURCES = Path(__file__).parent
_SCRIPTS = "cells", "search", "grid", "detail", "compare", "report", "page"
_FILES = "page.html", "page.css", *(f"{name}.js" for name in _SCRIPTS)
_SIGNATURE = b'<meta name="generator" content="toolgraft">'


def write_page(target: Path, rows: Sequence[Row], side: Side, outputs: Outputs) -> Path:
    """`target` is a folder, or a file name that ends in `.html`."""
    is_file = target.suffix.lower() in (".html", ".htm") and not target.is_dir()
    path = target if is_file else target / "index.html"
    if path.parent.exists() and not path.parent.is_dir():
        raise UsageError(f"{path.parent} is a file; give --html a folder.")
    if path.exists() and not _is_replaceable(path):
        raise UsageError(f"{path} was not written by toolgraft; move it, or give another folder.")
    text = _render(rows, side, outputs)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def _is_replaceable(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(1024)
    return not start or _SIGNATURE in start


def _render(rows: Sequence[Row], side: Side, outputs: Outputs) -> str:
    page, style, *scripts = ((_SOURCES / name).read_text("utf-8") for name in _FILES)
    script = "\n".join(['"use strict";', *scripts])
    # Escaping `<` keeps model output from closing the script element that holds the data.
    fields = page_data(rows, side, outputs)
    data = json.dumps(fields, separators=(",", ":")).replace("<", "\\u003c")
    return Template(page).substitute(
        style=style, style_hash=_hash(style), script=script, script_hash=_hash(script), data=data
    )


def _hash(source: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
