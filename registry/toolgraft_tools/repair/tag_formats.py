"""Splits text in a format that puts reasoning between tags, such as <think> and </think>."""

import re

from toolgraft._registry import Format
from toolgraft.grammar._markers import Markers
from toolgraft.grammar._markup import NO_TAGS
from toolgraft_tools.repair import boundaries
from toolgraft_tools.repair.boundaries import Kind
from toolgraft_tools.repair.call_finder import CallFinder
from toolgraft_tools.repair.quoted_spans import QuotedSpans
from toolgraft_tools.repair.turn import MAX_MARKERS, Context, Turn, without_closer

MAX_REOPENINGS = 32


class TagSplitter:
    def __init__(self, format: Format) -> None:
        reasoning, calls = format.reasoning, format.tool_calls
        tags = reasoning.any_tags if reasoning else NO_TAGS
        answer = [each for detector in (reasoning, calls) if detector for each in detector.answer]
        answer_openers = [opener for each in answer for opener in each.openers]
        answer_closers = [closer for each in answer for closer in each.closers]
        self._calls = CallFinder(format)
        self._fences = self._calls.fences
        self._framing = reasoning.framing if reasoning else ""
        self._openers, self._closers = tags.openers, tags.closers
        self._is_reserved = bool(reasoning and reasoning.reserved)
        self._call_closers = (*calls.outer.closers, *calls.call.closers) if calls else ()
        ends = [*tags.closers, *(answer_openers if self._is_reserved else ())]
        self._opener = re.compile(rf"\s*({Markers(tags.openers).whole.pattern})")
        # If an opener is a special token plus a word, skipping special tokens leaves only the word.
        words = (each.removeprefix(token) for each in tags.openers for token in tags.openers)
        word = Markers(filter(str.isalpha, words)).whole
        self._opener_word = re.compile(rf"({word.pattern})(?=\r?\n)")
        # Reserved tags open reasoning anywhere, as between two calls.
        call_closer = Markers(self._call_closers if self._is_reserved else ()).whole
        self._reopening = re.compile(rf"(?:{call_closer.pattern}){self._opener.pattern}")
        self._end = Markers(ends).whole
        self._marker = Markers([*tags.openers, *ends, *(calls.openers if calls else ())]).whole
        self._answer_opener = re.compile(rf"\s*(?:{Markers(answer_openers).whole.pattern})")
        self._answer_closers = sorted(set(answer_closers), key=len, reverse=True)

    def split_content(self, text: str, known: str, context: Context) -> Turn:
        """Split a message's content. `known` is the reasoning that the message already has."""
        word = self._opener_word.match(text)
        if opener := self._opener.match(text) or (word and self._end.search(text) and word):
            parts = self._after_opener(text[opener.end() :], opener[1], context)
        elif not (end := self._end.search(text)):
            parts = None
        elif not known:
            parts = self._split_at(text, self._closer(text, context))
        else:  # the reasoning was parsed, so a closer is left over or ends a copy of it
            head = text[: end.start()].strip()
            is_markup = head == known or (not head and boundaries.ends_reasoning(text, *end.span()))
            parts = self._split_at(text, end if is_markup else None)
        reasoning, answer = parts or ("", text)
        return self._with_answer(reasoning, answer, context, is_raw=parts is not None)

    def split_reasoning(self, text: str, context: Context, is_alone: bool) -> Turn:
        """Split a message's reasoning. If `is_alone`, it may contain the missing answer."""
        if is_alone and (parts := self._split_at(text, self._closer(text, context))):
            return self._with_answer(*parts, context, is_raw=True)
        rest, calls = self._calls.extract(text, context, only_last=True, strict=not is_alone)
        return Turn(rest, "", calls) if calls or is_alone else Turn(text, "")

    def _after_opener(self, text: str, opener: str, context: Context) -> tuple[str, str] | None:
        first, is_phrase = boundaries.after(text, 0), opener[0].isalpha()
        closer = self._closer(text, context, is_opened=is_phrase or not first.continues)
        if parts := self._split_at(text, closer):
            return parts[0].lstrip(self._framing), parts[1]
        # With no closer, the text is all reasoning if it starts like reasoning or was truncated.
        is_begun = not is_phrase and ("\n" in first.gap or first == (Kind.SENTENCE, ""))
        is_cut = context.truncated and not first.continues
        if (is_begun or is_cut) and text.strip() and not self._end.search(text):
            return text.lstrip(self._framing), ""
        return None

    def _closer(self, text: str, context: Context, is_opened: bool = False) -> re.Match[str] | None:
        """Find the tag that ends the reasoning at the start of the text.

        The first closer with clear evidence wins. After an opener (`is_opened`), the first one with
        weak evidence is the fallback.
        """
        at, quoted, calls_end = 0, QuotedSpans(text, self._fences), None
        opener = fallback = None
        reads_calls = True
        for _ in range(MAX_MARKERS):
            if not (marker := self._marker.search(text, at)):
                break
            start, at = marker.span()
            is_end = self._end.fullmatch(marker[0]) and (is_opened or not marker[0][0].isalpha())
            if quoted.covers(start, at):
                # The reasoning may have left a fence open.
                is_line = text[start - 1 : start] == text[at : at + 1] == "\n"
                if is_end and is_opened and is_line and not context.truncated:
                    fallback = fallback or marker
            elif marker[0] in self._openers:
                opener = marker
            elif is_end:
                follows_calls = calls_end is not None and not text[calls_end:start].strip()
                if not (opener and self._is_example(opener, marker)) and (
                    follows_calls
                    or boundaries.ends_reasoning(text, start, at)
                    or self._only_calls_follow(text, at, context)
                ):
                    return marker
                if is_opened and not fallback and boundaries.may_end_reasoning(text, start, at):
                    fallback = marker
                opener = None
            elif reads_calls and self._calls.opener.match(text, start):
                # Skip over calls, because a closer inside their arguments is only a value.
                if not self._end.search(text, at):
                    break
                run = self._calls.run_at(text, start, context._replace(truncated=False))
                if run.end > start:
                    at = calls_end = run.end
                    quoted = QuotedSpans(text, self._fences, at)
                if run.is_unfinished and boundaries.before(text, start).is_break:
                    break
                reads_calls = not run.is_unfinished  # or each rescans to the end
        return fallback

    def _is_example(self, opener: re.Match[str], closer: re.Match[str]) -> bool:
        """Whether the closer pairs with an opener in mid-text, as in a quoted example."""
        text = opener.string
        if not boundaries.after(text, opener.end()).continues:
            return True
        # The text mentions these tags, so a real closer needs a break on both sides.
        left, right = boundaries.before(text, closer.start()), boundaries.after(text, closer.end())
        return left.gap == " " or not (right.begins_text or right.kind is Kind.NOTHING)

    def _only_calls_follow(self, text: str, at: int, context: Context) -> bool:
        if not self._calls.opener.match(text[at : at + 256].lstrip()):
            return False
        rest, calls = self._calls.extract(text[at:], context)
        return bool(calls) and not rest

    def _split_at(self, text: str, closer: re.Match[str] | None) -> tuple[str, str] | None:
        if closer is None:
            return None
        reasoning = text[: closer.start()].rstrip(self._framing)
        answer = text[closer.end() if closer[0] in self._closers else closer.start() :]
        return reasoning if reasoning.strip() else "", answer.lstrip(self._framing)

    def _with_answer(self, reasoning: str, text: str, context: Context, is_raw: bool) -> Turn:
        """Unwrap the answer and extract its calls. `is_raw`: the text is known to be unparsed."""
        if 0 < len(reopenings := list(self._reopening.finditer(text))) <= MAX_REOPENINGS:
            at = reopenings[0].start(1)
            head = self._with_answer(
                reasoning, text[:at], context._replace(truncated=False), is_raw
            )
            later = context._replace(prior_calls=context.prior_calls + len(head.calls))
            if head.calls and (tail := self.split_content(text[at:], "", later)).reasoning:
                calls = head.calls + tail.calls
                return Turn(reasoning + tail.reasoning, head.content + tail.content, calls)
        if opener := self._answer_opener.match(text):
            inside = text[opener.end() :]
            first = boundaries.after(text, len(opener[0].rstrip()))  # it may end in a line break
            is_closed = inside.rstrip().endswith(tuple(self._answer_closers))
            if is_raw or (is_closed and not first.continues):
                text, is_raw = inside.lstrip(self._framing), True
            elif first.gap != " " and not first.continues:
                rest, calls = self._calls.extract(inside.lstrip(self._framing), context)
                has_closer = any(closer in rest for closer in self._answer_closers)
                if calls or (first.begins_text and not has_closer):
                    return Turn(reasoning, self._unwrapped(rest, True), calls)
        text, calls = self._calls.extract(self._unwrapped(text, is_raw), context)
        return Turn(reasoning, text, calls)

    def _unwrapped(self, text: str, is_raw: bool) -> str:
        """Remove the closing tags at the end of the answer."""
        rest = text
        for _ in self._answer_closers:
            rest = without_closer(rest, self._answer_closers, self._framing)
        if rest == text or is_raw:
            return rest
        # With no opener, only a reserved token is known not to be the answer's own XML.
        is_markup = self._is_reserved and (
            rest.endswith(self._call_closers)
            or boundaries.before(text, len(rest)) == (Kind.SENTENCE, "")
        )
        is_quoted = QuotedSpans(text, self._fences).covers(len(rest), len(rest) + 1)
        return rest if is_markup and not is_quoted else text
