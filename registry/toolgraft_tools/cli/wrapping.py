"""Wraps text to the width of the terminal."""

import shutil
import textwrap
from collections.abc import Iterable

from toolgraft_tools.cli.output import plain, print_line

NARROWEST, WIDEST = 40, 100


def print_wrapped(text: str, lead: str = "", hang: int = 0) -> None:
    """Later lines are indented to match `lead`. Names are never split, so they can be copied."""
    width = min(max(shutil.get_terminal_size().columns, NARROWEST), WIDEST)
    lines = textwrap.wrap(
        plain(text),
        width - 1,
        initial_indent=lead,
        subsequent_indent=" " * (len(lead) + hang),
        break_long_words=False,
        break_on_hyphens=False,
    )
    for line in lines:
        print_line(line)


def print_field(label: str, texts: Iterable[str], width: int = 12) -> None:
    for text in texts:
        print_wrapped(text, f"  {label:{width}}", hang=2 * text.startswith("- "))
        label = ""
