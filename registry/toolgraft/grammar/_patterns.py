"""Short stretches of markup that a reader can look ahead at, in text that is still arriving.

A pattern is two regular expressions. One matches the whole stretch. The other matches a *half*:
text that ends before the outcome is certain. Every pattern has a greatest length, so looking ahead
holds a bounded amount of text.
"""

import re
from collections.abc import Callable, Iterable
from functools import cached_property

MAX_GAP = 256
"""The most characters of whitespace or filler between two parts of markup."""

_GROUP = re.compile(r"\(\?P<\w+>")


class Pattern:
    def __init__(self, whole: str, half: str) -> None:
        self.whole_source, self.half_source = f"(?:{whole})", f"(?:{half})"

    @cached_property
    def whole(self) -> re.Pattern[str]:
        return re.compile(self.whole_source)

    @cached_property
    def is_half(self) -> Callable[..., object]:
        """Tells whether more text could change the outcome: `is_half(text, start=0)`."""
        return re.compile(self.half_source).match

    @property
    def unnamed(self) -> "Pattern":
        """The same without its named groups, of which a pattern can have each only once."""
        return Pattern(_GROUP.sub("(?:", self.whole_source), self.half_source)


NOTHING = Pattern("", "(?!)")
END = Pattern(r"\Z", r"\Z")
# It takes all or fails, so that two in a row do not backtrack against each other.
SPACE = Pattern(rf"\s{{0,{MAX_GAP}}}(?!\s)", rf"\s{{0,{MAX_GAP}}}\Z")


def literal(texts: Iterable[str]) -> Pattern:
    """Any of these texts. Where two match, the longer wins."""
    return either(*map(_literal, sorted(set(texts), key=len, reverse=True)))


def _literal(text: str) -> Pattern:
    if not text:
        return NOTHING
    # Branches, since the regex engine runs them several times as fast as optional groups.
    start = text[:-1]
    half = "".join(rf"(?:\Z|{re.escape(char)}" for char in start) + r"\Z" + ")" * len(start)
    return Pattern(re.escape(text), half)


def repeated(characters: str, least: int, most: int) -> Pattern:
    """`characters` is a character class."""
    return Pattern(f"{characters}{{{least},{most}}}", rf"{characters}{{0,{most - 1}}}\Z")


def sequence(*parts: Pattern) -> Pattern:
    half = parts[-1].half_source if parts else NOTHING.half_source
    for part in reversed(parts[:-1]):
        half = f"(?:{part.half_source}|{part.unnamed.whole_source}{half})"
    return Pattern("".join(part.whole_source for part in parts), half)


def either(*options: Pattern) -> Pattern:
    return Pattern(
        "|".join(option.whole_source for option in options) or "(?!)",
        "|".join(option.half_source for option in options) or "(?!)",
    )


def optional(part: Pattern) -> Pattern:
    return either(part, NOTHING)


def followed_by(*parts: Pattern) -> Pattern:
    """These parts, as a condition: they are not part of the match."""
    condition = sequence(*parts).unnamed
    return Pattern(f"(?={condition.whole_source})", condition.half_source)


def or_cut(part: Pattern) -> Pattern:
    """The part, or as much of it as the output has before it ends."""
    return Pattern(f"{part.whole_source}|{part.half_source}", part.half_source)


def named(name: str, part: Pattern) -> Pattern:
    return Pattern(f"(?P<{name}>{part.whole_source})", part.half_source)
