"""Tells a call that the model makes from one that it only quotes.

Most openers are in plain content at the start of a line, and are read at once. Any other gets a
dry run: its calls are read from a copy of the unread text, and the text after them is searched for
the end of whatever encloses them.

the opener is          it is text if
--------------------   ---------------------------------------------------------------------
in a code fence        the fence closes, unless it has only calls and is the entire answer
in inline code         the code closes on its line
in reasoning           the reasoning goes on after the calls and closes, and they are short
in mid-sentence        no well-formed call follows
in a malformed call    that call's closer is still to come

Nothing is held for more than `MAX_AHEAD` characters; after that, the call is real. If the output
is truncated sooner, the call is text.
"""

import math
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Literal, NamedTuple

from toolgraft.grammar._calls import Calls
from toolgraft.grammar._lookahead import look_ahead
from toolgraft.grammar._markdown import MAX_RUN
from toolgraft.grammar._markers import Markers
from toolgraft.grammar._patterns import SPACE, chars, literal
from toolgraft.grammar._runs import RunReader
from toolgraft.grammar._source import Reading, Source, discard
from toolgraft.grammar._writer import Writer

MAX_DRAFT = 256  # a longer call in reasoning is never a draft
_MID_SENTENCE = re.compile(r"[\w,:;] |.?[\"'(*“‘「]", re.DOTALL)  # noqa: RUF001
_RUN = {"`": re.compile("`*"), "~": re.compile("~*")}
_FENCE_START = SPACE + literal("```", "~~~") + chars(r"[\w`~+-]", 0, 32) + SPACE
_FENCE_END = SPACE + literal("```", "~~~") + chars("[`~]", 0, 32) + SPACE

ReadCalls = Callable[[RunReader], Reading[None]]
End = Literal["code", "reasoning", "line", "limit", "truncation", "output"]


class Place(NamedTuple):
    """Where a marker is."""

    code: str  # the backticks or tildes that are open there
    reasoning_ends: tuple[str, ...]  # empty outside reasoning
    is_mention: bool
    before: str  # the end of the text so far


class _DryRun(NamedTuple):
    length: int  # of the complete calls and their closers, or 0 if there are none
    name_end: int  # where the first name ended, or 0 if there was none
    is_long: bool  # too long for a draft
    is_unfinished: bool  # the last call is still open where the output or the lookahead is cut
    is_repaired: bool  # the first call was
    is_closed: bool
    broke_off: bool


class Quoting:
    def __init__(self, runs: RunReader) -> None:
        self._runs, self._source, self._writer = runs, runs.source, runs.writer

    def read_run(self, marker: str, reasoning_ends: tuple[str, ...]) -> Reading[None]:
        """Read the calls that begin at this marker, or pass them on as text if they are quoted."""
        place = self.place_of(marker, reasoning_ends)

        def read(runs: RunReader) -> Reading[None]:
            return runs.read(mention=place.is_mention)

        if not (yield from self.passes_as_text(marker, place, read)):
            yield from read(self._runs)

    def place_of(self, marker: str, reasoning_ends: tuple[str, ...]) -> Place:
        code, tail = self._writer.surroundings(marker.removesuffix(marker.lstrip("\r\n")))
        ends = reasoning_ends if self._writer.in_reasoning and self._runs.may_be_drafts else ()
        return Place(code, ends, _MID_SENTENCE.fullmatch(tail[-2:]) is not None, tail)

    def passes_as_text(self, marker: str, place: Place, read: ReadCalls) -> Reading[bool]:
        source, runs, length = self._source, self._runs, 0
        if runs.broke_off:  # an opener here may be a sample inside a value of the malformed call
            nested = runs.syntax.nested
            runs.broke_off = bool(nested and (yield from nested.closes_later(source)))
        if runs.broke_off:
            length = 1
        elif marker.startswith("```"):
            # Where a fence is itself the opener, calls may follow text, but not precede it.
            run = yield from self._dry_run(read)
            has_text = run.length and (yield from look_ahead(source, _has_text, run.length))
            length = run.length if has_text and run.is_closed else 0
        elif place.code or place.reasoning_ends or place.is_mention:
            length = yield from self._quoted_length(place, read)
        if length:
            # Only the first character of a damaged marker, since an opener may begin inside it.
            tag = marker.lstrip("\r\n")
            least = len(marker) - (0 if tag in runs.text_syntax.intact_markers else len(tag) - 1)
            self._writer.text(source.skip(source.peek(max(length, least))))
        return length > 0

    def read_start_of_answer(self) -> Reading[None]:
        """Read calls that have no opener, or that are in a fence around the entire answer."""
        source, runs, syntax = self._source, self._runs, self._runs.syntax
        if "" in syntax.detector.bare and (yield from source.match(syntax.body_start)):
            yield from runs.read_unopened()
        elif (yield from source.match(syntax.unopened_call)) and runs.calls.tools.parameters:
            run = yield from self._dry_run(lambda copy: copy.read_unopened(repaired=True))
            if run.length and run.is_closed:
                yield from runs.read_unopened(repaired=True)
        else:
            yield from self.read_fenced_answer(_read_first_run)

    def read_fenced_answer(self, read: ReadCalls) -> Reading[None]:
        source = self._source
        if (fence := (yield from source.match(_FENCE_START))) is None:
            return
        opening = fence[0]

        def ends_the_answer(copy: Source) -> Reading[bool]:
            yield from copy.take(_FENCE_END)
            yield from copy.space()
            if (yield from copy.match(self._runs.text_syntax.after_answer)):
                return True
            return copy.exhausted and (copy.at_limit or not copy.truncated)

        run = yield from self._dry_run(read, len(opening))
        if run.length:
            is_real = yield from look_ahead(source, ends_the_answer, len(opening) + run.length)
        elif is_real := run.is_unfinished and run.is_long:
            end, _ = yield from self._find_end(opening.lstrip()[:3], (), len(opening))
            is_real = end == "limit"
        if is_real:
            self._writer.markup(source.skip(opening))
            yield from read(self._runs)
            if closing := (yield from source.take(_FENCE_END)):
                self._writer.markup(closing[0])

    def _quoted_length(self, place: Place, read: ReadCalls) -> Reading[int]:
        """How much is text: 0 for a real call, and 1 for just the marker."""
        code, ends, is_mention, before = place
        if _is_inline(code):
            end, length = yield from self._find_end(code, ends, 0)
            if end == "code" and before.endswith("`"):
                return length
            if end == "line" and before.endswith("`"):
                # This is not Markdown, but backticks right around a call can only be a quotation.
                length = (yield from self._dry_run(read)).length
                if length and (yield from look_ahead(self._source, _is_backtick, length)):
                    return length + len(code)
            code = "" if end in ("line", "output") else code
        # An opener in a sentence may merge with a later call, so that must be read to its end.
        only_reasoning = not (code or is_mention)
        run = yield from self._dry_run(read, 0, only_reasoning, until_intact=not (code or ends))
        if run.is_long and only_reasoning:
            return 0
        if not run.length:
            if run.name_end and not (code or ends) and (yield from self._is_invalid_call(read)):
                return 0
            return (yield from self._quoted_without_calls(run, code, ends, is_mention))
        # A damaged call with words on both sides is part of their sentence.
        is_doubtful = is_mention and run.is_repaired
        if is_doubtful and (yield from look_ahead(self._source, _has_text, run.length)):
            return run.length
        return (yield from self._quoted_with_calls(run, code, ends)) if code or ends else 0

    def _is_invalid_call(self, read: ReadCalls) -> Reading[bool]:
        """A malformed call in mid-sentence is an attempt if it is closed, and ends the sentence."""
        if not self._runs.calls.returns_invalid:
            return False

        def read_invalid(runs: RunReader) -> Reading[None]:
            runs.calls.returns_invalid = True
            return read(runs)

        run = yield from self._dry_run(read_invalid)
        is_complete = bool(run.length) and run.is_closed
        return is_complete and not (yield from look_ahead(self._source, _has_text, run.length))

    def _quoted_without_calls(
        self, run: _DryRun, code: str, ends: tuple[str, ...], is_mention: bool
    ) -> Reading[int]:
        is_attempt = run.is_unfinished or bool(run.name_end and not is_mention)
        is_empty_section = run.is_closed and not (run.name_end or code)
        is_other_header = self._runs.text_syntax.channels and not run.name_end
        text = max(1, run.name_end)
        if not (is_attempt or is_empty_section or is_other_header):
            self._runs.broke_off = run.broke_off
            self._runs.has_seen_a_name |= bool(run.name_end)
            return text
        if not (code or (ends and is_attempt)):
            return 0
        end, length = yield from self._find_end(code, ends, 0)
        if end == "code":
            return length
        is_quoted = (end == "reasoning" and is_attempt) or (end == "truncation" and code)
        return min(text, length or text) if is_quoted else 0

    def _quoted_with_calls(self, run: _DryRun, code: str, ends: tuple[str, ...]) -> Reading[int]:
        end, length = yield from self._find_end(code, ends, run.length)
        if end == "line":  # so the backtick opened no code
            return (yield from self._quoted_with_calls(run, "", ends)) if ends else 0
        if end == "code":
            return length
        if end == "truncation" and (code or not run.is_long):
            return run.length
        remark = self._source.peek(length)[run.length :].strip()
        ended_its_message = run.is_closed and not self._runs.syntax.call_openers
        is_draft = end == "reasoning" and remark and not (run.is_long or ended_its_message)
        return run.length if is_draft else 0

    def _dry_run(
        self, read: ReadCalls, skip: int = 0, until_long: bool = False, until_intact: bool = False
    ) -> Reading[_DryRun]:
        """The flags stop it as soon as the answer is known, so a real call is not held longer."""
        real = self._runs

        def run(copy: Source) -> Reading[_DryRun]:
            writer = Writer("")
            calls = Calls(copy, writer, real.calls.markup, real.calls.tools, math.inf)
            runs = RunReader(calls, real.text_syntax)
            for _ in read(runs):
                calls.release()
                is_intact = calls.number and not (writer.first_was_repaired or calls.has_merged)
                if (until_long and calls.longest > MAX_DRAFT) or (until_intact and is_intact):
                    break
                yield
            has_calls = calls.number > 0 and not calls.has_merged
            return _DryRun(
                length=max(runs.markup_end, calls.last_end) if has_calls else 0,
                name_end=calls.first_name_end,
                is_long=calls.longest > MAX_DRAFT,
                is_unfinished=runs.was_cut and copy.truncated,
                is_repaired=writer.first_was_repaired,
                is_closed=runs.is_closed,
                broke_off=runs.broke_off and not calls.has_merged,
            )

        return look_ahead(self._source, run, skip)

    def _find_end(self, code: str, ends: tuple[str, ...], skip: int) -> Reading[tuple[End, int]]:
        """What ends first, and how far ahead: past the end of code, or up to that of reasoning."""
        markers = _enclosure_markers(code[:1], _is_inline(code), ends)

        def read(copy: Source) -> Reading[tuple[End, int]]:
            while marker := (yield from copy.until(markers, discard)):
                if marker in ends or marker == "\n":
                    return "reasoning" if marker in ends else "line", skip + copy.position
                run = yield from copy.span(_RUN[marker], MAX_RUN)
                # With a word right after it, a fence opens a block of its own.
                closes_fence = run.startswith(code) and not copy.peek(1).isalnum()
                if run == code if _is_inline(code) else closes_fence:
                    return "code", skip + copy.position
            return "limit" if copy.at_limit else "truncation" if copy.truncated else "output", 0

        return look_ahead(self._source, read, skip)


def _is_inline(code: str) -> bool:
    return 0 < len(code) < 3


@lru_cache(maxsize=256)
def _enclosure_markers(mark: str, is_inline: bool, ends: tuple[str, ...]) -> Markers:
    return Markers([*mark, *("\n" if is_inline else ""), *ends])


def _read_first_run(runs: RunReader) -> Reading[None]:
    if (yield from runs.source.match(runs.syntax.any_opener)):
        yield from runs.read()
    elif "" in runs.syntax.detector.bare and (yield from runs.source.match(runs.syntax.body_start)):
        yield from runs.read_unopened()


def _is_backtick(copy: Source) -> Reading[bool]:
    return (yield from copy.span(_RUN["`"], MAX_RUN)) in ("`", "``")


def _has_text(copy: Source) -> Reading[bool]:
    yield from copy.space()
    return not copy.exhausted
