"""Splits text in a format that is a series of messages with headers, such as Harmony."""

import re
from itertools import islice

from toolgraft._events import Message
from toolgraft._registry import Format
from toolgraft.grammar import Channels, Thinking
from toolgraft.grammar._markers import Markers
from toolgraft.grammar._templates import spellings
from toolgraft_tools.repair import boundaries
from toolgraft_tools.repair.boundaries import Kind
from toolgraft_tools.repair.quoted_spans import QuotedSpans, fences_in
from toolgraft_tools.repair.turn import MAX_MARKERS, SENTINEL, Context, Turn, parse, without_closer

# The prompt holds the start of the first header, so the text may begin with a role or recipient.
_REST_OF_HEADER = re.compile(
    r"\s*(?:(?:assistant|commentary|analysis)? ?to=[\w.-]+ ?|[\w.-]*)", re.A
)


class ChannelSplitter:
    def __init__(self, format: Format, channels: Channels) -> None:
        self._format = format
        self._fences = fences_in(format)
        self._closers = spellings(channels.close)
        self._internal = re.compile(channels.is_internal or "(?!)")
        self._marker = Markers(marker for marker in channels.markers if marker[0] == "<").whole
        self._header_end = Markers(spellings(channels.header_end)).whole

    def split_content(self, text: str, known: str, context: Context) -> Turn:
        first = self._marker.search(text)
        if first and first[0] not in self._closers and self._begins_with_header(text, first):
            found = self._parsed(text, "auto", context)
        elif self._has_next_message(text):
            found = None if known else self._parsed(text, "open", context)
            # If only a call follows, the first message may be the answer and not reasoning.
            found = found if found and found.content else self._parsed(text, "auto", context)
        else:
            found = None
        return found or Turn("", text)

    def split_reasoning(self, text: str, context: Context, is_alone: bool) -> Turn:
        found = self._parsed(text, "open", context) if self._has_next_message(text) else None
        return found if found and (is_alone or not found.content) else Turn(text, "")

    def _begins_with_header(self, text: str, first: re.Match[str]) -> bool:
        end = self._header_end.search(text, first.start())
        if not (_REST_OF_HEADER.fullmatch(text, 0, first.start()) and end):
            return False
        # The whitespace that the format writes after a header is markup only if the header is real.
        is_alone = not text[first.end() : end.end()].strip()
        body = boundaries.after(text, first.end() if is_alone else end.end())
        if body.kind is Kind.NOTHING or "\n" in text[first.start() : end.start()]:
            return False
        # A single marker before a lower-case word may be the subject of a sentence.
        is_header = not is_alone and body.gap != " " and not body.continues
        return is_header or (body.begins_text and body.gap != " ") or self._has_next_message(text)

    def _has_next_message(self, text: str) -> bool:
        """Whether a closer ends a sentence or touches a word, and a header follows at once."""
        quoted = QuotedSpans(text, self._fences)
        for marker in islice(self._marker.finditer(text), MAX_MARKERS):
            if marker[0] in self._closers and self._marker.match(text, marker.end()):
                left = boundaries.before(text, marker.start())
                end = self._header_end.search(text, marker.end(), marker.end() + 256)
                is_break = left.kind is Kind.SENTENCE or left == (Kind.WORD, "")
                if is_break and end and not quoted.covers(*marker.span()):
                    return not boundaries.after(text, end.end()).continues
        return False

    def _parsed(self, text: str, thinking: Thinking, context: Context) -> Turn | None:
        """Parse the text, or return None if the parser would drop anything besides markup."""
        if self._internal.search(text):
            return None
        text = without_closer(text, self._closers)
        found = parse(self._format, text, context, thinking)
        kept = _words(found)
        # If the sentinel does not come back, the text ends in a message that the parser drops.
        if not context.truncated:
            marked = parse(
                self._format, text + SENTINEL, context._replace(truncated=True), thinking
            )
            keeps_calls = len(marked.tool_calls) >= len(found.tool_calls)
            if keeps_calls and len(_words(marked)) != len(kept) + 1:
                return None
        kept += "".join(call.arguments for call in found.tool_calls)
        # Every marker that is only mentioned must survive the parse.
        if len(self._marker.findall(kept)) < self._mentions(text, found):
            return None
        return Turn(found.reasoning or "", found.content or "", tuple(found.tool_calls))

    def _mentions(self, text: str, found: Message) -> int:
        """Count the markers that are quoted or that stand inside a sentence."""
        names = tuple(call.name for call in found.tool_calls if call.repaired)
        count, quoted = 0, QuotedSpans(text, self._fences)
        for marker in islice(self._marker.finditer(text), MAX_MARKERS):
            if quoted.covers(*marker.span()):
                # A marker inside a call's quoted name is damage, not a mention.
                count += not text.endswith(names, 0, marker.start())
            elif self._header_end.fullmatch(marker[0]):
                padded = self._header_end.match(text, marker.start())
                ends_header = boundaries.before(text, marker.start()) == (Kind.WORD, "")
                end = padded.end() if padded and ends_header else marker.end()
                count += boundaries.after(text, end) == (Kind.WORD, " ")
                quoted = QuotedSpans(text, self._fences, marker.end())
        return count


def _words(message: Message) -> str:
    return "".join(f"{message.reasoning or ''}{message.content or ''}".split())
