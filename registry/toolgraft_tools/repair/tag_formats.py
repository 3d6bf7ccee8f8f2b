"""Divides a text whose reasoning stands between tags."""

import re

from toolgraft._registry import Format
from toolgraft.grammar._markers import Markers
from toolgraft.grammar._markup import NO_TAGS
from toolgraft_tools.repair import boundaries
from toolgraft_tools.repair.boundaries import Kind
from toolgraft_tools.repair.call_finder import CallFinder
from toolgraft_tools.repair.quoted_spans import Quotations, fences_in
from toolgraft_tools.repair.turn import MAX_MARKERS, Context, Turn


class Tagged:
    def __init__(self, format: Format) -> None:
        reasoning, calls = format.reasoning, format.tool_calls
        tags = reasoning.any_tags if reasoning else NO_TAGS
        answer = [each for detector in (reasoning, calls) if detector for each in detector.answer]
        answer_openers = [opener for each in answer for opener in each.openers]
        answer_closers = [closer for each in answer for closer in each.closers]
        self._calls = CallFinder(format)
        self._fences = fences_in(format)
        self._framing = reasoning.framing if reasoning else ""
        self._openers, self._closers = tags.openers, tags.closers
        self._is_reserved = bool(reasoning and reasoning.reserved)
        self._call_closers = (*calls.outer.closers, *calls.call.closers) if calls else ()
        ends = [*tags.closers, *(answer_openers if self._is_reserved else ())]
        self._opener = re.compile(rf"\s*({Markers(tags.openers).whole.pattern})")
        # Where an opener is a token and a word, a decoder that skips tokens leaves the word.
        words = (each.removeprefix(token) for each in tags.openers for token in tags.openers)
        word = Markers(filter(str.isalpha, words)).whole
        self._opener_word = re.compile(rf"({word.pattern})(?=\r?\n)")
        self._end = Markers(ends).whole
        self._marker = Markers([*tags.openers, *ends, *(calls.openers if calls else ())]).whole
        self._answer_opener = re.compile(rf"\s*(?:{Markers(answer_openers).whole.pattern})")
        self._answer_closers = sorted(set(answer_closers), key=len, reverse=True)

    def of_content(self, text: str, known: str, context: Context) -> Turn:
        """`known` is the reasoning that the message has already."""
        word = self._opener_word.match(text)
        if opener := self._opener.match(text) or (word and self._end.search(text) and word):
            parts = self._after_opener(text[opener.end() :], opener[1], context)
        elif not (end := self._end.search(text)):
            parts = None
        elif not known:
            parts = self._divided(text, self._closer(text, context))
        else:  # the reasoning has ended, so a closer can only be a leftover or end a copy
            head = text[: end.start()].strip()
            is_markup = head == known or (not head and boundaries.ends_reasoning(text, *end.span()))
            parts = self._divided(text, end if is_markup else None)
        reasoning, answer = parts or ("", text)
        return self._with_answer(reasoning, answer, context, is_raw=parts is not None)

    def of_reasoning(self, text: str, context: Context, is_alone: bool) -> Turn:
        """`is_alone`: the message has no answer, so the reasoning may have swallowed it."""
        if is_alone and (parts := self._divided(text, self._closer(text, context))):
            return self._with_answer(*parts, context, is_raw=True)
        rest, calls = self._calls.taken_out(text, context, only_last=True, is_wary=not is_alone)
        return Turn(rest, "", calls) if calls or is_alone else Turn(text, "")

    def _after_opener(self, text: str, opener: str, context: Context) -> tuple[str, str] | None:
        first, is_phrase = boundaries.after(text, 0), opener[0].isalpha()
        closer = self._closer(text, context, is_opened=is_phrase or not first.goes_on)
        if parts := self._divided(text, closer):
            return parts[0].lstrip(self._framing), parts[1]
        is_begun = not is_phrase and ("\n" in first.gap or first == (Kind.WHOLE, ""))
        is_cut = context.truncated and not first.goes_on
        if (is_begun or is_cut) and text.strip() and not self._end.search(text):
            return text.lstrip(self._framing), ""
        return None

    def _closer(self, text: str, context: Context, is_opened: bool = False) -> re.Match[str] | None:
        """The tag that ends the reasoning with which the text begins."""
        at, quotations, calls_end = 0, Quotations(text, self._fences), None
        opener = second_best = None
        reads_calls = True
        for _ in range(MAX_MARKERS):
            if not (marker := self._marker.search(text, at)):
                break
            start, at = marker.span()
            is_end = self._end.fullmatch(marker[0]) and (is_opened or not marker[0][0].isalpha())
            if quotations.cover(start, at):
                # The reasoning may have left a fence open.
                is_line = text[start - 1 : start] == text[at : at + 1] == "\n"
                if is_end and is_opened and is_line and not context.truncated:
                    second_best = second_best or marker
            elif marker[0] in self._openers:
                opener = marker
            elif is_end:
                follows_calls = calls_end is not None and not text[calls_end:start].strip()
                if not (opener and self._are_a_sample(opener, marker)) and (
                    follows_calls
                    or boundaries.ends_reasoning(text, start, at)
                    or self._only_calls_follow(text, at, context)
                ):
                    return marker
                if is_opened and not second_best and boundaries.may_end_reasoning(text, start, at):
                    second_best = marker
                opener = None
            elif reads_calls and self._calls.opener.match(text, start):
                if not self._end.search(text, at):
                    break
                run = self._calls.run_at(text, start, context._replace(truncated=False))
                if run.end > start:
                    at = calls_end = run.end
                    quotations = Quotations(text, self._fences, at)
                if run.is_unfinished and boundaries.before(text, start).is_break:
                    break
                reads_calls = not run.is_unfinished  # each would be read to the end again
        return second_best

    def _are_a_sample(self, opener: re.Match[str], closer: re.Match[str]) -> bool:
        """Whether the closer belongs to an opener in the middle of the text."""
        text = opener.string
        if not boundaries.after(text, opener.end()).goes_on:
            return True
        # The text speaks of these tags, so a closer needs both of its sides.
        left, right = boundaries.before(text, closer.start()), boundaries.after(text, closer.end())
        return left.gap == " " or not (right.begins or right.kind is Kind.NOTHING)

    def _only_calls_follow(self, text: str, at: int, context: Context) -> bool:
        if not self._calls.opener.match(text[at : at + 256].lstrip()):
            return False
        rest, calls = self._calls.taken_out(text[at:], context)
        return bool(calls) and not rest

    def _divided(self, text: str, closer: re.Match[str] | None) -> tuple[str, str] | None:
        if closer is None:
            return None
        reasoning = text[: closer.start()].rstrip(self._framing)
        answer = text[closer.end() if closer[0] in self._closers else closer.start() :]
        return reasoning if reasoning.strip() else "", answer.lstrip(self._framing)

    def _with_answer(self, reasoning: str, text: str, context: Context, is_raw: bool) -> Turn:
        """`is_raw`: other markup has shown that no parser read this text."""
        if opener := self._answer_opener.match(text):
            inside = text[opener.end() :]
            first = boundaries.after(text, len(opener[0].rstrip()))  # it may end in a line break
            is_closed = inside.rstrip().endswith(tuple(self._answer_closers))
            if is_raw or (is_closed and not first.goes_on):
                text, is_raw = inside.lstrip(self._framing), True
            elif first.gap != " " and not first.goes_on:
                rest, calls = self._calls.taken_out(inside.lstrip(self._framing), context)
                has_closer = any(closer in rest for closer in self._answer_closers)
                if calls or (first.begins and not has_closer):
                    return Turn(reasoning, self._unwrapped(rest, True), calls)
        text, calls = self._calls.taken_out(self._unwrapped(text, is_raw), context)
        return Turn(reasoning, text, calls)

    def _unwrapped(self, text: str, is_raw: bool) -> str:
        """Without the closers that end the answer."""
        rest = text
        for _ in self._answer_closers:
            if closer := next(filter(rest.rstrip().endswith, self._answer_closers), None):
                rest = rest.rstrip().removesuffix(closer).rstrip(self._framing)
        if rest == text or is_raw:
            return rest
        # With no opener, only a reserved token is known not to be the answer's own XML.
        is_markup = self._is_reserved and (
            rest.endswith(self._call_closers)
            or boundaries.before(text, len(rest)) == (Kind.WHOLE, "")
        )
        is_shown = Quotations(text, self._fences).cover(len(rest), len(rest) + 1)
        return rest if is_markup and not is_shown else text
