"""Repairs a file in one pass, one record at a time."""

import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path

from toolgraft._api import stream
from toolgraft._errors import unknown
from toolgraft._registry import Format, installed
from toolgraft.grammar import ToolList
from toolgraft_tools.chat_replies import REASONING_KEYS
from toolgraft_tools.identify.model_names import family_of
from toolgraft_tools.repair import file_io, message_fields
from toolgraft_tools.repair.json_records import Piece, pieces_of
from toolgraft_tools.repair.json_splice import Edits, spliced
from toolgraft_tools.repair.message_finder import messages_in
from toolgraft_tools.repair.preview import Sample, Samples
from toolgraft_tools.repair.reparse import Reparser
from toolgraft_tools.repair.turn import Context, Turn

PROGRESS_SECONDS = 2
MAX_LISTED = 1000


@dataclass
class Lines:
    """A count of lines, and the first `MAX_LISTED` of their numbers."""

    count: int = 0
    first: list[int] = field(default_factory=list)

    def add(self, line: int) -> None:
        self.count += 1
        if len(self.first) < MAX_LISTED:
            self.first.append(line)


@dataclass
class Summary:
    """The field names are the keys of `--json`, so they must not change."""

    format: str
    records: int = 0
    records_mended: int = 0
    messages: int = 0
    reasoning_recovered: int = 0
    """Messages whose reasoning was in their content."""
    calls_recovered: int = 0
    bad: Lines = field(default_factory=Lines)
    without_messages: Lines = field(default_factory=Lines)
    still_marked: Lines = field(default_factory=Lines)
    """Records whose content still has a marker, which is a mention or malformed markup."""
    samples: list[Sample] = field(default_factory=list)
    """Filled only by a dry run."""


def repair(
    source: Path,
    output: Path | None,
    format: str | None = None,
    *,
    model: str | None = None,
    tools: ToolList | None = None,
    field: str | None = None,
    reasoning_key: str = REASONING_KEYS[0],
    report: Callable[[str], None] = lambda _: None,
) -> Summary:
    """Repair `source` into `output`, or do a dry run if there is no output.

    `tools` are used for records that have none. `report` receives progress and bad lines.
    """
    if reasoning_key not in REASONING_KEYS:
        raise unknown("reasoning key", reasoning_key, REASONING_KEYS)
    repairer = _Repairer(
        _format(format, model), list(tools or ()), field, reasoning_key, not output
    )
    summary = repairer.summary
    with (
        file_io.reading(source) as given,
        file_io.writing(output, given) if output else nullcontext() as written,
    ):
        report(f"{'Repairing' if written else 'Reading'} {source} as {summary.format}")
        next_report = time.monotonic() + PROGRESS_SECONDS
        for piece in pieces_of(given.text):
            text, problem = piece.text, piece.problem
            if piece.record is not None:
                try:
                    text = repairer.repaired(piece)
                except message_fields.Unrepairable as error:
                    problem = str(error)
                except RecursionError:
                    problem = "is nested too deeply"
            if written:
                written.write(text)
            if problem:
                summary.bad.add(piece.line)
                action = "was copied" if written else "would be left"
                report(f"{source}: line {piece.line} {problem}; it {action} unchanged.")
            if time.monotonic() > next_report:
                next_report = time.monotonic() + PROGRESS_SECONDS
                share = "" if (read := given.share_read) is None else f"{read:.0%}: "
                report(f"{share}{summary.records:,} records, {summary.records_mended:,} repaired")
    if repairer.samples:
        summary.samples = repairer.samples.chosen()
    return summary


def _format(name: str | None, model: str | None) -> Format:
    stream(name, model=model)  # raises the same errors as `parse`
    family = family_of(model or "")
    return installed().format(name or (family.format if family else ""))


class _Repairer:
    def __init__(
        self, format: Format, tools: ToolList, field: str | None, reasoning_key: str, is_dry: bool
    ) -> None:
        self.summary = Summary(format.name)
        self._reparser = Reparser(format)
        self.samples = Samples(self._reparser.has_marker) if is_dry else None
        self._tools = tools
        self._field = field
        self._reasoning_key = reasoning_key

    def repaired(self, piece: Piece) -> str:
        summary, reparser = self.summary, self._reparser
        changes, first_change = Edits(), None
        messages = reasonings = calls = 0
        is_marked = False
        for place in messages_in(piece.record, self._field):
            messages += 1
            reasoning = message_fields.reasoning_of(place, self._reasoning_key)
            content, tools = message_fields.content_of(place), place.tools or self._tools
            if not reparser.may_change(reasoning, content, tools):
                continue
            old = Turn(reasoning, content, message_fields.calls_of(place))
            is_cut = place.ending[1].get("finish_reason") == "length"
            new = reparser.reparse(old, Context(tools, place.prior_calls, is_cut))
            is_marked = is_marked or bool(reparser.has_marker(new.content))
            if new != old:
                message_fields.add_edits(changes, place, old, new, self._reasoning_key)
                first_change = first_change or (old, new)
                reasonings += len(new.reasoning) > len(old.reasoning)
                calls += len(new.calls) - len(old.calls)
        text = piece.text
        if changes:
            text = text[: piece.start] + spliced(text[piece.start :], changes)
        if first_change and self.samples:
            self.samples.add(piece.line, *first_change)
        summary.records += 1
        summary.records_mended += bool(changes)
        summary.messages += messages
        summary.reasoning_recovered += reasonings
        summary.calls_recovered += calls
        if not messages:
            summary.without_messages.add(piece.line)
        if is_marked:
            summary.still_marked.add(piece.line)
        return text
