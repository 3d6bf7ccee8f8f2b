"""Reads the tagged parameters of one call, and decides each doubtful ending of a value.

Two things make an ending doubtful, and they point in opposite directions. With damage, the value
ends although its closer is missing, cut, misspelled or doubled. With a sample call inside the
value, as in a parser's tests, it goes on although a closer is there. One question settles both:
does an unmatched closer come later?

in a value, on                        it ends if
-----------------------------------   ---------------------------------------------------------
its closer, then more of the call     no opener in the value is unmatched, or no closer is left
anything else that may be an ending   no closer is left, and what follows fits the call: one of
                                      its parameters, its closer, the next call, or the end
the opener of a parameter or a call   never; it is counted as the start of a sample
any of these, in a string in JSON     no closer is left, and then as above
"""

from collections.abc import Set
from typing import NamedTuple

from toolgraft.grammar._calls import Calls
from toolgraft.grammar._damage import CUT, OTHER_TAG, TAG, Candidate, has_clear_end, nearest
from toolgraft.grammar._lookahead import Ahead, decide, is_mention
from toolgraft.grammar._patterns import END, SPACE, literal
from toolgraft.grammar._source import Cut, Malformed, Reading, Source
from toolgraft.grammar._templates import Fields, fields_of
from toolgraft.grammar._tools import ANY_TYPE, Schema
from toolgraft.grammar.bodies.tagged_syntax import Ending, TaggedSyntax
from toolgraft.grammar.values.containers import Container
from toolgraft.grammar.values.plain_text import JSON_STRING, PlainText

_ANY_JSON = ANY_TYPE | {JSON_STRING}
_END, _CRLF = SPACE + END, literal("\r\n")


class _End(NamedTuple):
    """A possible ending. Its lengths count from the marker."""

    closer: int  # up to the end of the value's closer, in whatever state that is
    markup: int  # up to the end of all the markup that was recognized
    opens: bool  # that markup ends with the opener of a parameter
    is_likely: bool  # it counts even if the output is too long to search for a later closer
    is_guess: bool = False  # that opener lacks a part


class TaggedValues:
    def __init__(self, source: Source, calls: Calls, syntax: TaggedSyntax) -> None:
        self._source, self._calls, self._syntax, self._schema = source, calls, syntax, calls.schema
        self._arguments = Container(calls.current.arguments.append, calls.schema)
        self._awaited = self._arguments.awaited
        self._may_have_lost_a_key = False
        # Of the current value:
        self._key, self._depth = "", 0  # `_depth` counts the unmatched parameter openers in it
        self._names_its_closer = False  # it contains its own closer as text
        self._in_sample = self._sample_is_open = False  # a sample call has begun, and not ended
        self._sample_is_quoted = self._after_outer_opener = False

    def read(self) -> Reading[None]:
        source, schema, arguments = self._source, self._schema, self._arguments
        sink = self._calls.current.arguments.append
        while fields := (yield from self._read_opener()):
            key = fields["key"]
            if key not in schema.declared and key.strip("\"'") in schema.declared:
                key, source.repaired = key.strip("\"'"), True
            self._key, self._depth, member = key, 0, arguments.add(key)
            self._in_sample = self._sample_is_open = self._names_its_closer = False
            yield from self._read_value(PlainText(sink, _types(fields, member), member.strings, 1))
        # With no closer, these are the only signs that more arguments were to come.
        if source.ended and (yield from source.match(_END)):
            if source.truncated or arguments.lacks_required:
                raise Cut
        elif source.repaired and arguments.lacks_required:
            raise Malformed
        if self._may_have_lost_a_key and self._awaited:
            raise Malformed
        arguments.close()

    def _read_opener(self) -> Reading[Fields | None]:
        source, syntax = self._source, self._syntax
        if opener := (yield from source.take(syntax.parameter)):
            return fields_of(opener)
        if not source.repaired and (yield from source.match(syntax.closer)):
            return None
        keys = self._awaited
        if fit := (yield from decide(source, lambda a: syntax.opener_at(a, a.start, keys))):
            source.repair(fit.end)
        return fit.fields if fit else None

    def _read_value(self, value: PlainText) -> Reading[None]:
        source, syntax = self._source, self._syntax
        is_quoted = syntax.body.quoting.openers and (yield from source.take(syntax.quoting))
        ending = syntax.quoted if is_quoted else (yield from self._read_framing())
        while marker := (yield from source.until(ending.markers, value.feed)):
            is_own = marker in ending.closers
            if value.is_in_a_json_string and (
                yield from syntax.nesting.closes_later(source, len(marker))
            ):
                value.feed(source.skip(marker))
                continue
            if is_own and (yield from source.match(ending.certain)):
                if not self._depth or (yield from self._ends_in_spite_of_openers(marker)):
                    source.skip(marker)
                    value.close()
                    return
            elif not value.last and (yield from self._skip_doubled_opener(marker)):
                ending = yield from self._read_framing()
                continue
            elif (yield from self._ends_though_damaged(marker, is_own, value.last)):
                value.close()
                return
            yield from self._pass_as_text(marker, ending, value)
        raise Cut

    def _read_framing(self) -> Reading[Ending]:
        source, syntax = self._source, self._syntax
        if syntax.body.framing:
            char = yield from source.next_char()
            if char == syntax.body.framing:
                source.skip(char)
            elif char == "\r" and (yield from source.take(_CRLF)):
                return syntax.crlf
        return syntax.plain

    def _ends_in_spite_of_openers(self, closer: str) -> Reading[bool]:
        """An opener in the value is still unmatched. It may be a mention and not a sample."""
        source, syntax = self._source, self._syntax

        def judge(ahead: Ahead) -> bool:
            end = self._what_follows(ahead, ahead.start + len(closer), is_closed=True)
            return end is not None and end.is_likely

        later = yield from syntax.nesting.closes_later(source, len(closer))
        if later or (later is None and self._in_sample):
            return False
        is_likely = bool((yield from decide(source, judge)))
        if later is None:
            return is_likely
        self._check_open_sample(is_likely)
        return True

    def _check_open_sample(self, ending_is_likely: bool) -> None:
        """A sample that is never closed may be a restart of the call, or own these closers."""
        if self._in_sample and self._depth:
            self._calls.note_merged()
            if not (self._sample_is_quoted and ending_is_likely):
                raise Malformed

    def _skip_doubled_opener(self, marker: str) -> Reading[bool]:
        source, syntax = self._source, self._syntax

        def judge(ahead: Ahead) -> int | None:
            again = ahead.match(syntax.parameter, ahead.start)
            if again and fields_of(again)["key"] == self._key:
                return again.end() - ahead.start
            # A value may also be the tag itself, or a sentence about it.
            end = ahead.start + len(marker)
            is_all = ahead.char(end).isspace() or ahead.match(syntax.own_closer, end)
            return len(marker) if marker in syntax.last_tags and not is_all else None

        if marker not in syntax.last_tags and marker.lstrip() not in syntax.parameter_leads:
            return False
        length = yield from decide(source, judge)
        if length is None or (yield from syntax.nesting.closes_later(source, length, depth=1)):
            return False
        source.repair(source.at + length)
        return True

    def _ends_though_damaged(self, marker: str, is_own: bool, last: str) -> Reading[bool]:
        source, syntax = self._source, self._syntax
        is_opener = marker in syntax.sample_openers or marker in syntax.outer_openers
        if is_opener or (marker in syntax.pairing_tags and not last):
            return False
        end = yield from decide(source, lambda ahead: self._find_end(ahead, marker, is_own, last))
        if end is None or (self._sample_is_open and end.opens and not is_own):
            return False
        later = yield from syntax.nesting.closes_later(source, end.markup, int(end.opens))
        if later is None:
            later = self._in_sample or self._depth > 0 or not end.is_likely
        if later:
            return False
        if self._names_its_closer and not end.closer:
            raise Malformed  # that closer was the value's after all
        self._check_open_sample(end.is_likely)
        source.repair(source.at + end.closer)
        return True

    def _find_end(self, ahead: Ahead, marker: str, is_own: bool, last: str) -> _End | None:
        """The value's closer here is intact (perhaps doubled), damaged, or missing."""
        syntax, at = self._syntax, ahead.start + len(marker) - len(marker.lstrip("\r\n"))
        is_framed = at > ahead.start
        if is_own:
            end = ahead.start + len(marker)
            again = ahead.match(syntax.own_closer, end)
            # Where a template frames values, only a framed closer next to another is markup.
            is_last_word = again and syntax.body.framing and not is_framed and again[0][0].isspace()
            is_named = self._names_its_closer or (last.endswith(" ") and not is_framed)
            is_text = is_last_word or is_named or self._depth
            if again and (is_text or not (last or is_framed)):
                return None
            end = again.end() if again else end
            found = self._what_follows(ahead, end, is_closed=True)
            if found is None and last and not again and (is_framed or not is_mention(last)):
                # The value is closed and the call is not. A remark may follow on its own line.
                length = end - ahead.start
                return _End(length, length, False, False) if ahead.char(end) == "\n" else None
            return found
        for closer in self._damaged_closers(ahead, at):
            found = self._what_follows(ahead, closer.end, is_closed=True)
            # Some other tag is its closer only if more markup of the call follows.
            if found and not found.is_guess and (closer.marker or found.markup > found.closer):
                return found
        # With no closer at all, a tag in mid-sentence is more likely to be part of the value.
        found = self._what_follows(ahead, ahead.start, is_closed=False)
        if found and not (is_framed or found.is_likely) and is_mention(last):
            return None
        if found and found.opens and not is_framed and is_mention(last):
            opener = syntax.opener_right_at(ahead, at, self._awaited)
            return found if opener and opener.fields["key"] in self._schema.required else None
        return found

    def _damaged_closers(self, ahead: Ahead, at: int) -> list[Candidate]:
        syntax = self._syntax
        if ahead.match(syntax.closer, at) or ahead.match(syntax.parameter, at):
            return []
        found = [s for s in nearest(ahead, syntax.own_closers, at) if has_clear_end(ahead, s)]
        tag = ahead.match(TAG, at)
        # The key's own name, another of the format's tags, or the closer without its namespace.
        is_plain_twin = tag and tag[0][1] == "/" and syntax.own_closers[0].endswith(tag[0][2:])
        if tag and (tag[0] == f"</{self._key}>" or tag[0] in syntax.other_tags or is_plain_twin):
            found.append(Candidate(OTHER_TAG, tag.end(), ""))
        return found

    def _what_follows(self, ahead: Ahead, closer: int, is_closed: bool) -> _End | None:
        """The ending, if the markup after a value's closer, or in its place, makes it one."""
        end = self._markup_after(ahead, closer, is_closed)
        markup = ahead.text[closer : ahead.start + end.markup] if end else ""
        # With an intact closer in it, everything before that is still the value.
        return None if any(each in markup for each in self._syntax.own_closers) else end

    def _markup_after(self, ahead: Ahead, closer: int, is_closed: bool) -> _End | None:
        syntax, start, at = self._syntax, ahead.start, closer
        awaited = self._awaited
        opener = (syntax.opener_at if is_closed else syntax.opener_right_at)(ahead, at, awaited)
        if opener and (is_closed or (not opener.cost and opener.fields["key"] in awaited)):
            is_awaited = opener.fields["key"].strip("\"'") in awaited
            is_likely = is_awaited or not self._schema.declared
            return _End(closer - start, opener.end - start, True, is_likely, opener.cost >= CUT)
        closes_call = False
        for piece in syntax.strays.pieces(ahead, at):
            if not is_closed and not (closes_call or (piece.marker and not piece.cost)):
                return None
            closes_call |= piece.marker in syntax.strays.closers and piece.cost != CUT
            at = piece.end
        is_likely = not ahead.char(ahead.past_space(at)) or bool(ahead.match(syntax.next_call, at))
        if closes_call or (is_closed and is_likely):
            return _End(closer - start, at - start, False, is_likely)
        return None

    def _pass_as_text(self, marker: str, ending: Ending, value: PlainText) -> Reading[None]:
        """The marker is part of the value. Note what it shows about samples."""
        source, syntax, tag = self._source, self._syntax, marker.lstrip("\r\n")
        if marker in ending.closers:
            if self._depth:
                self._depth -= 1
            else:
                self._names_its_closer = True
                self._may_have_lost_a_key |= yield from self._looks_like_markup(marker, value.last)
        elif tag in syntax.parameter_leads and (yield from source.match(syntax.parameter)):
            self._depth += 1
        elif tag in syntax.pairing_tags:
            self._names_its_closer |= not self._in_sample
        elif tag in syntax.outer_openers:
            self._sample_is_quoted, self._after_outer_opener = is_mention(value.last), True
        elif tag in syntax.sample_openers:
            if (yield from source.match(syntax.sample)):
                is_quoted = self._after_outer_opener and self._sample_is_quoted
                self._sample_is_quoted = is_quoted or is_mention(value.last)
                self._in_sample = self._sample_is_open = True
            self._after_outer_opener = False
        else:
            self._sample_is_open &= tag not in syntax.strays.closers
            # Another marker may begin inside this one.
            marker = marker.removesuffix(tag) or marker[0]
        value.feed(source.skip(marker))

    def _looks_like_markup(self, closer: str, last: str) -> Reading[bool]:
        """A closer with no opener, placed as the template would. The next opener may be lost."""
        if not last or (self._syntax.body.framing and not closer[0].isspace()) or is_mention(last):
            return False

        def judge(ahead: Ahead) -> bool:
            end = ahead.start + len(closer)
            return ahead.char(end) not in " `\"'" and not ahead.match(self._syntax.own_closer, end)

        return bool((yield from decide(self._source, judge)))


def _types(fields: Fields, schema: Schema) -> Set[str]:
    """A type that the model wrote wins, unless it is string and the schema allows no string."""
    written = fields.get("type") or {"true": "string", "": ""}.get(
        fields.get("is_string", "").lower(), "other"
    )
    if written == "string":
        return set() if "string" in schema.types else schema.types
    return _ANY_JSON if written else schema.types
