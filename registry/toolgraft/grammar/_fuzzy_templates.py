"""Matches a template whose markup is damaged, where an offered tool or parameter confirms it.

The template is a row of tokens and fields, and the search tries each way through it. Any token may
be misspelled. Worse damage is allowed once: a stretch of missing tokens, or an unknown tag among
them. The cheapest way wins, unless an equally cheap one gives a different name or key.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from string import Formatter
from typing import NamedTuple

from toolgraft.grammar._damage import CUT, DROPPED, OTHER_TAG, REST_OF_A_TAG, TAG, TYPO, candidates
from toolgraft.grammar._lookahead import Ahead
from toolgraft.grammar._patterns import chars, literal
from toolgraft.grammar._templates import MAX_NAME, Fields, Spelling, spellings

_MAX_COST = 16
_TOKEN = r"<[^\s<>]*>?|\[[A-Z_]+\]|\w+|[^\w\s<\"]+"
_WORD = chars(r"[\w.:/@$+-]", 0, MAX_NAME)
_LABEL = "name=" + literal('"').lookahead
_STRAY = TAG | chars(r"\w", 1, 32) + '="' + chars('[^"<>\n]', 0, 64) + '"'
_SCRAP = chars("[^<]", 0, 4)
_QUOTES = ('"', "'")
_Row = list[tuple[str, bool]]  # each step's text, and whether that is the name of a field


class Fit(NamedTuple):
    """A way through the template, as far as `end`."""

    end: int
    fields: Fields
    cost: int = 0
    has_guessed: bool = False  # the one allowance for worse damage is used up
    is_dropping: bool = False  # the previous token was missing

    def to(self, end: int, cost: int = 0, guess: bool = False, drop: bool = False) -> "Fit":
        return Fit(end, self.fields, self.cost + cost, self.has_guessed or guess, drop)


def fit_template(
    template: Spelling,
    ahead: Ahead,
    at: int,
    is_known: Callable[[str], object],
    is_followed: Callable[[int, Fields], object] | None = None,
    one_token: str = "",
) -> Fit | None:
    """`is_known` confirms a name or a key. Without `is_followed`, a plain-text value comes next.

    `one_token` is a marker in the template that would otherwise be split into several tokens.
    """
    search = _Search(ahead, is_known, is_before_value=is_followed is None)
    ways = (way for row in _rows(template, one_token) for way in search.ways(row, Fit(at, {})))
    fits = [way for way in ways if is_followed is None or is_followed(way.end, way.fields)]
    best = min(fits, key=lambda fit: (fit.cost, -fit.end), default=None)
    cheapest = (fit.fields for fit in fits if best and fit.cost == best.cost)
    return best if len({each.get("name") or each.get("key") for each in cheapest}) == 1 else None


@cache
def _rows(template: Spelling, one_token: str) -> list[_Row]:
    token = re.compile(f"{re.escape(one_token)}|{_TOKEN}" if one_token else _TOKEN)
    rows: list[_Row] = []
    for spelling in spellings(template) or ("",):
        rows.append([])
        for text, field, _, _ in Formatter().parse(spelling):
            rows[-1] += [(each, False) for each in token.findall(text)]
            rows[-1] += [(field, True)] if field else []
    return rows


@dataclass
class _Search:
    ahead: Ahead
    is_known: Callable[[str], object]
    is_before_value: bool

    def ways(self, row: _Row, way: Fit) -> Iterator[Fit]:
        if way.cost > _MAX_COST:
            return
        if not row:
            yield way
            return
        (step, is_field), rest = row[0], row[1:]
        # The token before a plain-text value needs care: a wrong guess there changes the value.
        is_last = self.is_before_value and not rest
        for each in self._past_field(step, way) if is_field else self._past(step, way, is_last):
            yield from self.ways(rest, each)

    def _past_field(self, field: str, way: Fit) -> Iterator[Fit]:
        ahead = self.ahead
        start = ahead.past_space(way.end)
        if label := ahead.match(_LABEL, start):
            start = label.end()
        quote = ahead.char(start) if ahead.char(start) in _QUOTES else ""
        word = ahead.match(_WORD, start + len(quote))
        assert word is not None
        lengths = [len(word[0])]
        if field == "name":  # with a marker missing, a name runs into what follows it
            lengths += range(len(word[0]) - 1, 0, -1)
        elif field != "key" and way.is_dropping:
            yield from () if quote else (way,)  # a minor field is dropped with its markup
            return
        for length in lengths:
            text, end = word[0][:length], word.start() + length
            if text and (field not in ("name", "key") or self.is_known(text)):
                if ahead.char(end) == (quote or '"'):
                    end += 1
                elif quote and ahead.char(end) not in (">", "\n", "<" * (field == "name")):
                    continue
                yield way.to(end)._replace(fields={**way.fields, field: text})

    def _past(self, token: str, way: Fit, is_last: bool) -> Iterator[Fit]:
        ahead, at = self.ahead, way.end
        start = ahead.past_space(at)
        is_in_a_word = ahead.char(at).isalnum() and start == at and bool(way.fields)
        found = list(candidates(ahead, token, start))
        if found and found[0].cost == 0:
            yield way.to(found[0].end)
        for cost, end, _ in () if is_last else found:
            # Written twice, or with its last character twice.
            for again in (token, token[-1]) if cost < CUT else ():
                if ahead.in_common(again, ahead.past_space(end)) == len(again):
                    yield way.to(ahead.past_space(end) + len(again), cost + TYPO)
        for cost, end, _ in found:
            # Otherwise `search2` could be read as the tool `search` and a typo.
            if not cost or (is_in_a_word and token[0] != ahead.char(start)):
                continue
            if cost < CUT:
                yield from () if way.is_dropping else (way.to(end, cost),)
            elif not way.has_guessed:
                is_long_cut = cost == CUT and end - start >= len(token) // 2
                if not is_last or (is_long_cut and not ahead.match(REST_OF_A_TAG, end)):
                    yield way.to(end, cost, guess=True, drop=cost == CUT)
        may_drop = not is_last or self._is_plainly_missing(token, at, start)
        if may_drop and (way.is_dropping or not way.has_guessed):
            # The line break before a tag belongs to the template, not to the value.
            end = at + (is_last and len(token) > 1 and ahead.char(at) == "\n")
            yield way.to(end, 1 if way.is_dropping else DROPPED, guess=True, drop=True)
        if not way.has_guessed and (stray := ahead.match(_STRAY, start)):
            if not is_last:  # in place of the token
                yield way.to(stray.end(), OTHER_TAG, guess=True)
            after = ahead.past_space(stray.end() + (ahead.char(stray.end()) in _QUOTES))
            if ahead.in_common(token, after) == len(token):  # or before it
                yield way.to(after + len(token), OTHER_TAG, guess=True)

    def _is_plainly_missing(self, token: str, at: int, start: int) -> bool:
        """Whether no remains of the token would end up at the start of the value."""
        ahead = self.ahead
        if ahead.char(start) == token[0] or ahead.char(at) in (" ", "=", '"'):
            return False
        if ahead.match(REST_OF_A_TAG, at):
            return False
        scrap = ahead.match(_SCRAP, at) if len(token) > 1 else None
        return not (scrap and ahead.in_common(token, scrap.end()) == len(token))
