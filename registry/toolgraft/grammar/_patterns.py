"""Patterns for short stretches of markup, in text that is still arriving.

A regular expression cannot say "I need more text". So a pattern is two of them: `whole` matches
the markup, and `is_partial` matches text that ends before the outcome is certain. Patterns combine
with `+` and `|`, and each has a maximum length, so waiting for one holds a bounded amount of text.
"""

import re
from collections.abc import Callable
from functools import cached_property

MAX_GAP = 256  # characters of whitespace or filler between two parts of markup
_NAMED_GROUP = re.compile(r"\(\?P<\w+>")


class Pattern:
    def __init__(self, whole: str, partial: str, parts: tuple["Pattern", ...] = ()) -> None:
        self._whole, self._partial = f"(?:{whole})", f"(?:{partial})"
        self._parts = parts or (self,)

    @cached_property
    def whole(self) -> re.Pattern[str]:
        return re.compile(self._whole)

    @cached_property
    def is_partial(self) -> Callable[..., object]:
        """Whether more text could change the outcome: `is_partial(text, start=0)`."""
        return re.compile(self._partial).match

    def __add__(self, other: "Pattern | str") -> "Pattern":
        return sequence(*self._parts, *(literal(other) if isinstance(other, str) else other)._parts)

    def __radd__(self, other: str) -> "Pattern":
        return literal(other) + self

    def __or__(self, other: "Pattern | str") -> "Pattern":
        return either(self, literal(other) if isinstance(other, str) else other)

    def named(self, name: str) -> "Pattern":
        return Pattern(f"(?P<{name}>{self._whole})", self._partial)

    @property
    def unnamed(self) -> "Pattern":
        """Without named groups, since a regular expression can have each name only once."""
        return Pattern(_NAMED_GROUP.sub("(?:", self._whole), self._partial)

    @property
    def lookahead(self) -> "Pattern":
        """As a condition, which is not part of the match."""
        return Pattern(f"(?={self.unnamed._whole})", self._partial)

    @property
    def or_cut(self) -> "Pattern":
        """The markup, or as much of it as there is before the output ends."""
        return Pattern(f"{self._whole}|{self._partial}", self._partial)


def sequence(*parts: Pattern) -> Pattern:
    partial = parts[-1]._partial
    for part in reversed(parts[:-1]):
        partial = f"(?:{part._partial}|{part.unnamed._whole}{partial})"
    return Pattern("".join(part._whole for part in parts), partial, parts)


def either(*options: Pattern) -> Pattern:
    """With no options, it never matches."""
    whole = "|".join(option._whole for option in options)
    return Pattern(whole or "(?!)", "|".join(option._partial for option in options) or "(?!)")


def literal(*texts: str) -> Pattern:
    """Any of these texts. Where two match, the longer wins."""
    return either(*map(_literal, sorted(set(texts), key=len, reverse=True)))


def _literal(text: str) -> Pattern:
    # Branches, since the regex engine runs them several times as fast as optional groups.
    start = text[:-1]
    partial = "".join(rf"(?:\Z|{re.escape(char)}" for char in start) + r"\Z" + ")" * len(start)
    return Pattern(re.escape(text), partial) if text else EMPTY


def chars(character_class: str, least: int = 1, most: int = 1) -> Pattern:
    return Pattern(f"{character_class}{{{least},{most}}}", rf"{character_class}{{0,{most - 1}}}\Z")


EMPTY = Pattern("", "(?!)")
END = Pattern(r"\Z", r"\Z")
# It takes all the whitespace or fails, so that two in a row do not backtrack against each other.
SPACE = Pattern(rf"\s{{0,{MAX_GAP}}}(?!\s)", rf"\s{{0,{MAX_GAP}}}\Z")
