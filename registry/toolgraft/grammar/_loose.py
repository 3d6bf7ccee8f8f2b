"""Reads a template whose markup is damaged, where an offered tool or parameter vouches for it.

The template is a row of tokens and fields. Any token may be misspelt. Once, the text may do worse:
lack a stretch of tokens, or have a strange tag among them. Every such reading is priced, and the
cheapest counts, unless another that is as cheap gives other fields.
"""

import re
from collections.abc import Callable, Iterator
from string import Formatter
from typing import NamedTuple

from toolgraft.grammar._ahead import Ahead
from toolgraft.grammar._patterns import either, followed_by, literal, repeated, sequence
from toolgraft.grammar._slips import CUT, DROPPED, EDIT, REST_OF_A_TAG, STRANGE, TAG, Slip, slips
from toolgraft.grammar._tags import Spelling, spellings
from toolgraft.grammar._templates import MAX_NAME

_MAX_COST = 16
_TOKEN = r"<[^\s<>]*>?|\[[A-Z_]+\]|\w+|[^\w\s<\"]+"
_WORD = repeated(r"[\w.:/@$+-]", 0, MAX_NAME)
_ATTRIBUTE = sequence(
    repeated(r"\w", 1, 32), literal(['="']), repeated('[^"<>\n]', 0, 64), literal('"')
)
_LABEL = sequence(literal(["name="]), followed_by(literal('"')))
_STRAY = either(TAG, _ATTRIBUTE)
_SCRAP = repeated("[^<]", 0, 4)
_QUOTES = ('"', "'")

Fields = dict[str, str]


class Fit(NamedTuple):
    cost: int
    end: int
    fields: Fields


class _Field(NamedTuple):
    name: str


class _Path(NamedTuple):
    at: int
    fields: Fields
    cost: int = 0
    has_guessed: bool = False
    is_dropping: bool = False


class LooseTemplate:
    def __init__(self, spelling: Spelling, whole: str = "") -> None:
        """`whole` is a marker in it that would otherwise be taken for several tokens."""
        token = re.compile(f"{re.escape(whole)}|{_TOKEN}" if whole else _TOKEN)
        self._rows = [
            [
                step
                for text, field, _, _ in Formatter().parse(template)
                for step in (*token.findall(text), *([_Field(field)] if field else []))
            ]
            for template in spellings(spelling) or ("",)
        ]

    def fit(
        self,
        ahead: Ahead,
        at: int,
        is_known: Callable[[str], object],
        is_followed: Callable[[int, Fields], object] | None = None,
    ) -> Fit | None:
        """`is_known` vouches for a name or a key. Without `is_followed`, a plain value is next."""
        search = _Search(ahead, is_known, before_value=is_followed is None)
        fits = [
            Fit(path.cost, path.at, path.fields)
            for row in self._rows
            for path in search.paths(row, _Path(at, {}))
            if is_followed is None or is_followed(path.at, path.fields)
        ]
        best = min(fits, key=lambda fit: (fit.cost, -fit.end), default=None)
        subjects = {_subject(fit) for fit in fits if best and fit.cost == best.cost}
        return best if len(subjects) == 1 else None


def _subject(fit: Fit) -> str | None:
    return fit.fields.get("name") or fit.fields.get("key")


class _Search:
    def __init__(self, ahead: Ahead, is_known: Callable[[str], object], before_value: bool) -> None:
        self._ahead, self._is_known, self._before_value = ahead, is_known, before_value

    def paths(self, row: list[str | _Field], path: _Path) -> Iterator[_Path]:
        if path.cost > _MAX_COST:
            return
        if not row:
            yield path
            return
        step, rest = row[0], row[1:]
        if isinstance(step, _Field):
            further = self._past_field(step.name, path)
        else:
            further = self._past_token(step, path, is_last=self._before_value and not rest)
        for each in further:
            yield from self.paths(rest, each)

    def _past_field(self, field: str, path: _Path) -> Iterator[_Path]:
        ahead = self._ahead
        start = ahead.past_space(path.at)
        if label := ahead.match(_LABEL, start):
            start = label.end()
        quote = ahead.char(start) if ahead.char(start) in _QUOTES else ""
        word = ahead.match(_WORD, start + len(quote))
        assert word is not None
        lengths = [len(word[0])]
        if field == "name":  # with a marker missing, a name runs into what follows it
            lengths += range(len(word[0]) - 1, 0, -1)
        elif field != "key" and path.is_dropping:
            yield from () if quote else (path,)
            return
        for length in lengths:
            text, end = word[0][:length], word.start() + length
            if text and (field not in ("name", "key") or self._is_known(text)):
                if ahead.char(end) == (quote or '"'):
                    end += 1
                elif quote and ahead.char(end) not in (">", "\n", "<" * (field == "name")):
                    continue
                yield path._replace(at=end, fields={**path.fields, field: text}, is_dropping=False)

    def _past_token(self, token: str, path: _Path, is_last: bool) -> Iterator[_Path]:
        ahead = self._ahead
        start = ahead.past_space(path.at)
        in_a_word = ahead.char(path.at).isalnum() and start == path.at and bool(path.fields)
        found = list(slips(ahead, token, start))
        if found and found[0].cost == 0:
            yield path._replace(at=found[0].end, is_dropping=False)
        for slip in () if is_last else found:
            # Written twice, or with its last character twice.
            for again in (token, token[-1]) if slip.cost < CUT else ():
                if ahead.in_common(again, end := ahead.past_space(slip.end)) == len(again):
                    yield _moved(path, end + len(again), slip.cost + EDIT)
        for slip in found:
            # Else `search2` could be read as the tool `search` and a slip.
            if slip.cost and not (in_a_word and slip.marker[0] != ahead.char(start)):
                if slip.cost < CUT:
                    if not path.is_dropping:
                        yield _moved(path, slip.end, slip.cost)
                elif not path.has_guessed and (not is_last or self._ends_clearly(slip, start)):
                    yield _moved(path, slip.end, slip.cost)._replace(
                        has_guessed=True, is_dropping=slip.cost == CUT
                    )
        may_drop = not is_last or (
            ahead.char(start) != token[0]
            and ahead.char(path.at) not in (" ", "=", '"')
            and not ahead.match(REST_OF_A_TAG, path.at)
            and not (len(token) > 1 and self._comes_after_a_scrap(token, path.at))
        )
        if may_drop and (path.is_dropping or not path.has_guessed):
            # The line break before a tag is the template's, not the value's.
            end = path.at + (is_last and len(token) > 1 and ahead.char(path.at) == "\n")
            dropped = _moved(path, end, 1 if path.is_dropping else DROPPED)
            yield dropped._replace(has_guessed=True, is_dropping=True)
        if not path.has_guessed and (stray := ahead.match(_STRAY, start)):
            past = _moved(path, stray.end(), STRANGE)._replace(has_guessed=True)
            if not is_last:
                yield past
            at = ahead.past_space(past.at + (ahead.char(past.at) in _QUOTES))
            if ahead.in_common(token, at) == len(token):
                yield past._replace(at=at + len(token))

    def _comes_after_a_scrap(self, token: str, at: int) -> bool:
        scrap = self._ahead.match(_SCRAP, at)
        return scrap is not None and self._ahead.in_common(token, scrap.end()) == len(token)

    def _ends_clearly(self, slip: Slip, start: int) -> bool:
        """Whether the value after the last token neither loses its start nor gains a scrap."""
        is_long_enough = slip.cost == CUT and slip.end - start >= len(slip.marker) // 2
        return is_long_enough and not self._ahead.match(REST_OF_A_TAG, slip.end)


def _moved(path: _Path, at: int, cost: int) -> _Path:
    return path._replace(at=at, cost=path.cost + cost, is_dropping=False)
