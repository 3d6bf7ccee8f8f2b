"""Tells a call that the model makes from one that it only quotes.

Most openers stand in plain content at the start of a line, and are read at once. In doubt, the run
is first *rehearsed* on a copy of the unread text, and then the text after it is searched for the
end of what encloses it:

the opener stands      it is text if
--------------------   ---------------------------------------------------------------------
in a fence             the fence closes, unless it holds only calls and is the whole answer
in inline code         that closes on its line
in reasoning           that closes later than right after the calls, and they are short
in mid-sentence        no sound call follows
in a malformed call    that call's closer is still to come

Nothing is held past `MAX_AHEAD` characters; then the call is real. If the token limit cuts the
output before that, the call is text.
"""

import math
import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from toolgraft.grammar._ahead import look_ahead
from toolgraft.grammar._calls import Calls
from toolgraft.grammar._code import MAX_RUN
from toolgraft.grammar._markers import Markers
from toolgraft.grammar._patterns import SPACE, literal, repeated, sequence
from toolgraft.grammar._runs import RunReader
from toolgraft.grammar._source import Reading, Source, discard
from toolgraft.grammar._syntax import Syntax
from toolgraft.grammar._writer import Writer

MAX_DRAFT = 256
"""A longer call in reasoning is never a draft."""

_MID_SENTENCE = re.compile(r"[\w,:;] |.?[\"'(*“‘「]", re.DOTALL)  # noqa: RUF001
_RUN = {"`": re.compile("`*"), "~": re.compile("~*")}
_FENCE_START = sequence(SPACE, literal(["```", "~~~"]), repeated(r"[\w`~+-]", 0, 32), SPACE)
_FENCE_END = sequence(SPACE, literal(["```", "~~~"]), repeated("[`~]", 0, 32), SPACE)

Rehearse = Callable[[Source, Writer, RunReader], Reading[None]]


class Place(NamedTuple):
    """Where a marker stands."""

    code: str
    """The backticks or tildes that are open there."""
    reasoning_ends: tuple[str, ...]
    """Empty outside reasoning."""
    is_mention: bool
    before: str
    """The end of the text so far."""


class _Rehearsal(NamedTuple):
    length: int
    """Of the complete calls, with their closers. 0 if there are none."""
    name_end: int
    """Up to where the first call had a name. 0 if none had."""
    has_swallowed: bool
    is_long: bool
    """Too long for a draft."""
    is_unfinished: bool
    """The last call is still open where the output, or the look ahead, is cut."""
    is_repaired: bool
    """The first call was."""
    is_closed: bool
    broke_off: bool


class Quoting:
    def __init__(self, source: Source, writer: Writer, runs: RunReader, syntax: Syntax) -> None:
        self._source = source
        self._writer = writer
        self._runs = runs
        self._syntax = syntax

    def read_run(self, marker: str, reasoning_ends: tuple[str, ...]) -> Reading[None]:
        """Read the calls that begin at this marker, or pass on as text what is only quoted."""
        place = self.place_of(marker, reasoning_ends)

        def read(source: Source, writer: Writer, runs: RunReader) -> Reading[None]:
            return runs.read(is_mention=place.is_mention)

        if not (yield from self.passes_as_text(marker, place, read)):
            yield from self._runs.read(is_mention=place.is_mention)

    def place_of(self, marker: str, reasoning_ends: tuple[str, ...]) -> Place:
        framing = marker[: len(marker) - len(marker.lstrip("\r\n"))]
        code, tail = self._writer.surroundings(framing)
        ends = reasoning_ends if self._writer.in_reasoning and self._runs.may_be_drafts else ()
        return Place(code, ends, _MID_SENTENCE.fullmatch(tail[-2:]) is not None, tail)

    def passes_as_text(self, marker: str, place: Place, rehearse: Rehearse) -> Reading[bool]:
        source, runs, length = self._source, self._runs, 0
        if runs.broke_off:
            nested = self._syntax.nested
            runs.broke_off = bool(nested and (yield from nested.closes_later(source)))
        if runs.broke_off:
            length = 1
        elif marker.startswith("```"):
            length = yield from self._quoted_fence(rehearse)
        elif place.code or place.reasoning_ends or place.is_mention:
            length = yield from self._quoted_length(place, rehearse)
        if length:
            # Less than all of a damaged marker, since an opener may begin inside that.
            tag = marker.lstrip("\r\n")
            least = len(marker) - (0 if tag in self._syntax.whole_markers else len(tag) - 1)
            text = source.text[source.at : source.at + max(length, least)]
            source.skip(text)
            self._writer.text(text)
        return length > 0

    def read_start_of_answer(self) -> Reading[None]:
        """Read calls that lack their opener, or that a fence around the whole answer holds."""
        source, syntax, runs = self._source, self._syntax, self._runs
        if syntax.bare_call and (yield from source.match(syntax.bare_call)):
            yield from runs.read_unopened()
        elif (yield from source.match(syntax.unopened_call)) and runs.calls.tools.parameters:
            rehearsal = yield from self._rehearse(_read_unopened)
            if rehearsal.length and rehearsal.is_closed:
                yield from runs.read_unopened(is_repaired=True)
        else:
            yield from self.read_fenced_answer(self._read_first_run)

    def _read_first_run(self, source: Source, writer: Writer, runs: RunReader) -> Reading[None]:
        syntax = self._syntax
        if (yield from source.match(syntax.any_opener)):
            yield from runs.read()
        elif syntax.bare_call and (yield from source.match(syntax.bare_call)):
            yield from runs.read_unopened()

    def read_fenced_answer(self, read: Rehearse) -> Reading[None]:
        source, writer = self._source, self._writer
        fence = yield from source.match(_FENCE_START)
        if fence is None:
            return
        opening = fence[0]

        def ends_the_answer(copy: Source) -> Reading[bool]:
            yield from copy.take(_FENCE_END)
            yield from copy.space()
            if (yield from copy.match(self._syntax.after_answer)):
                return True
            return copy.exhausted and (copy.at_limit or not copy.truncated)

        run = yield from self._rehearse(read, len(opening))
        if run.length:
            is_whole_answer = yield from look_ahead(
                source, ends_the_answer, len(opening) + run.length
            )
        elif is_whole_answer := run.is_unfinished and run.is_long:
            end, _ = yield from self._find_end(opening.lstrip()[:3], (), len(opening))
            is_whole_answer = end == "limit"
        if is_whole_answer:
            source.skip(opening)
            writer.markup(opening)
            yield from read(source, writer, self._runs)
            if closing := (yield from source.take(_FENCE_END)):
                writer.markup(closing[0])

    def _quoted_fence(self, rehearse: Rehearse) -> Reading[int]:
        """Where a fence is itself the format's opener, calls may follow text, but not lead it."""
        run = yield from self._rehearse(rehearse)
        has_text = run.length and (yield from look_ahead(self._source, _has_text, run.length))
        return run.length if has_text and run.is_closed else 0

    def _quoted_length(self, place: Place, rehearse: Rehearse) -> Reading[int]:
        """How much is text: 0 for a real call, 1 for just the marker."""
        code, ends, is_mention, _ = place
        if _is_inline(code):
            end, length = yield from self._find_end(code, ends, 0)
            if end == "code" and place.before.endswith("`"):
                return length
            if end == "line" and place.before.endswith("`"):
                # Not Markdown, but backticks right around a call can mean only one thing.
                length = (yield from self._rehearse(rehearse)).length
                if length and (yield from look_ahead(self._source, _is_backtick, length)):
                    return length + len(code)
            code = "" if end in ("line", "output") else code
        # A sentence that names an opener may swallow a later call, so it must be read to its end.
        only_reasoning = not (code or is_mention)
        run = yield from self._rehearse(
            rehearse, until_long=only_reasoning, until_sound=not (code or ends)
        )
        if run.is_long and only_reasoning:
            return 0
        if not run.length:
            return (yield from self._quoted_without_calls(run, code, ends, is_mention))
        # A damaged call with words on both sides is part of their sentence.
        is_doubtful = is_mention and run.is_repaired
        if is_doubtful and (yield from look_ahead(self._source, _has_text, run.length)):
            return run.length
        return (yield from self._quoted_with_calls(run, code, ends)) if code or ends else 0

    def _quoted_without_calls(
        self, run: _Rehearsal, code: str, ends: tuple[str, ...], is_mention: bool
    ) -> Reading[int]:
        is_header = self._syntax.channels is not None
        is_attempt = run.is_unfinished or bool(run.name_end and not is_mention)
        is_empty_section = run.is_closed and not (run.name_end or code)
        text = max(1, run.name_end)
        if not (is_attempt or is_empty_section or (is_header and not run.name_end)):
            self._runs.broke_off = run.broke_off and not run.has_swallowed
            return text
        if not (code or (ends and is_attempt)):
            return 0
        end, length = yield from self._find_end(code, ends, 0)
        if end == "code":
            return length
        is_quoted = (end == "reasoning" and is_attempt) or (end == "cut" and code)
        return min(text, length or text) if is_quoted else 0

    def _quoted_with_calls(self, run: _Rehearsal, code: str, ends: tuple[str, ...]) -> Reading[int]:
        source = self._source
        end, length = yield from self._find_end(code, ends, run.length)
        if end == "line":
            return (yield from self._quoted_with_calls(run, "", ends)) if ends else 0
        if end == "code":
            return length
        if end == "cut" and (code or not run.is_long):
            return run.length
        remark = source.text[source.at + run.length : source.at + length].strip()
        ended_its_message = run.is_closed and not self._syntax.call_openers
        is_draft = end == "reasoning" and remark and not (run.is_long or ended_its_message)
        return run.length if is_draft else 0

    def _rehearse(
        self, rehearse: Rehearse, skip: int = 0, until_long: bool = False, until_sound: bool = False
    ) -> Reading[_Rehearsal]:
        real = self._runs.calls

        def read(copy: Source) -> Reading[_Rehearsal]:
            writer = Writer("")
            calls = Calls(copy, writer, real.detector, real.tools, math.inf, 0)
            runs = RunReader(copy, writer, calls, self._syntax)
            for _ in rehearse(copy, writer, runs):
                calls.release()
                is_sound = calls.number and not (writer.first_was_repaired or calls.has_swallowed)
                if (until_long and calls.longest > MAX_DRAFT) or (until_sound and is_sound):
                    break
                yield
            has_calls = calls.number > 0 and not calls.has_swallowed
            return _Rehearsal(
                length=max(runs.markup_end, calls.last_end) if has_calls else 0,
                name_end=calls.first_name_end,
                has_swallowed=calls.has_swallowed,
                is_long=calls.longest > MAX_DRAFT,
                is_unfinished=runs.was_cut and copy.truncated,
                is_repaired=writer.first_was_repaired,
                is_closed=runs.is_closed,
                broke_off=runs.broke_off,
            )

        return look_ahead(self._source, read, skip)

    def _find_end(self, code: str, ends: tuple[str, ...], skip: int) -> Reading[tuple[str, int]]:
        """What comes first, and how far ahead: past the end of code, or up to that of reasoning."""
        markers = _enclosure_markers(code[:1], _is_inline(code), ends)

        def read(copy: Source) -> Reading[tuple[str, int]]:
            while marker := (yield from copy.until(markers, discard)):
                if marker in ends or marker == "\n":
                    return "reasoning" if marker in ends else "line", skip + copy.position
                run = yield from copy.run(_RUN[marker], MAX_RUN)
                length = skip + copy.position
                if _is_inline(code):
                    closes = run == code
                else:
                    # With a word right after it, it opens a fence of its own.
                    after = copy.text[copy.at : copy.at + 1]
                    closes = run.startswith(code) and not after.isalnum()
                if closes:
                    return "code", length
            return "limit" if copy.at_limit else "cut" if copy.truncated else "output", 0

        return look_ahead(self._source, read, skip)


def _is_inline(code: str) -> bool:
    return 0 < len(code) < 3


@lru_cache(maxsize=256)
def _enclosure_markers(mark: str, is_inline: bool, ends: tuple[str, ...]) -> Markers:
    return Markers([*mark, *("\n" if is_inline else ""), *ends])


def _read_unopened(copy: Source, writer: Writer, runs: RunReader) -> Reading[None]:
    return runs.read_unopened(is_repaired=True)


def _is_backtick(copy: Source) -> Reading[bool]:
    return (yield from copy.run(_RUN["`"], MAX_RUN)) in ("`", "``")


def _has_text(copy: Source) -> Reading[bool]:
    yield from copy.space()
    return not copy.exhausted
