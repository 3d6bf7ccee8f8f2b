"""What stands on each side of a marker.

A model puts a marker between two texts that are each whole. A writer who names one puts it inside
a sentence. So a marker is markup only where its sides show a break, and in doubt it is text.
"""

import re
import unicodedata
from enum import Enum, auto
from typing import NamedTuple

_REACH = 256
_SHORT = 24
_STOPS = ".!?…。\uff01\uff1f\uff0e\u0964\u0965\u061f\u06d4\u0589\u1362\u104b\u17d4"
_CLOSING = "\"'`)]}*_$%”\u2019»」』\uff09】\ufe0f"
_ITEM_OR_INITIAL = re.compile(r"(?:(?:^|\n)[ \t#*]*\d+|[ .(][^\W\d])\.\Z")
_WILDCARD = re.compile(r"\.\*\)?\Z")
_WORDS = re.compile(r"[\w\s,']*")
_OPENING = re.compile(
    r"""[\d“„«「¿¡]|[`{\[<$"']\S|\\[\[(]|\\\w\w|```|[{\[]\s|#+ |\*\*?\w|[-*>] \S|-\d|\| """
)


class Kind(Enum):
    NOTHING = auto()
    WHOLE = auto()
    """A sentence ends before the marker, or one begins after it."""
    WORD = auto()
    """A word of a script that has capitals; after the marker, in lower case."""
    CASELESS = auto()
    """A word of a script with no capitals, and often no spaces, which shows nothing."""
    COLON = auto()
    OTHER = auto()


_NO_BEGINNING = (Kind.NOTHING, Kind.WORD)


class Side(NamedTuple):
    kind: Kind
    gap: str
    """What parts it from the marker: nothing, a space, or one or two line breaks."""

    @property
    def is_break(self) -> bool:
        return self.kind in (Kind.NOTHING, Kind.WHOLE)

    @property
    def begins(self) -> bool:
        """Whether this, after a marker, begins a text of its own."""
        return self.kind is Kind.WHOLE or ("\n" in self.gap and self.kind not in _NO_BEGINNING)

    @property
    def goes_on(self) -> bool:
        """Whether this, after a marker, is more of the marker's sentence."""
        return "\n" not in self.gap and (
            self.kind in (Kind.COLON, Kind.OTHER) or (self.gap == " " and not self.is_break)
        )


def before(text: str, at: int, start: int = 0) -> Side:
    near = text[max(start, at - _REACH) : at]
    words = near.rstrip()
    space = near[len(words) :]
    gap = _gap(space) if space.endswith("\n") else " " * bool(space)
    if not words:
        return Side(Kind.NOTHING if at - start <= _REACH else Kind.OTHER, gap)
    is_indented = "\n" in space and space.endswith(("  ", "\t"))
    is_bullet = gap == " " and _kind(words.rstrip(_CLOSING)[-1:] or " ") is Kind.WHOLE
    if is_indented or is_bullet or (not gap and _WILDCARD.search(words[-3:])):
        return Side(Kind.OTHER, gap)
    if words.endswith(("\n```", "\n~~~", "\n$$", "\n\\]")) or (gap == "\n" and words[-2:] == " |"):
        return Side(Kind.WHOLE, gap)
    words = words.rstrip(_CLOSING)
    stem = words.rstrip(_STOPS)
    if stem == words:
        return Side(_kind(words[-1:] or " "), gap)
    # Not the full stops of a pattern, an omission, a list's number or an abbreviation.
    is_stop = stem.rstrip(" " + _CLOSING)[-1:] not in ("", ".", "(", "[", "\\")
    is_omission = stem[-1:].isspace() and words.endswith(("..", "…", " ."))
    is_label = gap == " " and _ITEM_OR_INITIAL.search(words[-16:])
    return Side(Kind.WHOLE if is_stop and not (is_omission or is_label) else Kind.OTHER, gap)


def after(text: str, at: int) -> Side:
    near = text[at : at + _REACH]
    words = near.lstrip()
    gap = _gap(near[: len(near) - len(words)])
    if not words:
        return Side(Kind.NOTHING if len(text) - at <= _REACH else Kind.OTHER, gap)
    is_whole = words[0].isupper() or _OPENING.match(words)
    return Side(Kind.WHOLE if is_whole else _kind(words[0]), gap)


def ends_reasoning(text: str, start: int, end: int) -> bool:
    """Whether a closer's sides are proof enough, with no opener to vouch for it."""
    left, right = before(text, start), after(text, end)
    if text[0] == right.gap == " " and left.is_break:
        # Some models pad each part with spaces, the first one too.
        return right.kind in (Kind.WHOLE, Kind.CASELESS)
    if right.goes_on:
        return False
    if left.kind is Kind.NOTHING:
        return right.begins and right.gap != " "
    if "\n" in left.gap:
        return _ends_at_a_new_line(text, start, left, right)
    if left.kind is Kind.WHOLE:
        trails_off = right == (Kind.WORD, "") and text.endswith(("..", "…"), 0, start)
        return right.begins or not (left.gap or trails_off)
    # Where words have spaces, nobody writes a tag up against one.
    return left == (Kind.WORD, "") and (
        right.begins or (right.kind is Kind.WORD and _has_no_capitals(text[:start]))
    )


def may_end_reasoning(text: str, start: int, end: int) -> bool:
    """The same in a text that began with the opener. It is enough that no sentence runs through."""
    left, right = before(text, start), after(text, end)
    if right.goes_on:
        return left == right == (Kind.WORD, " ") and _has_no_capitals(text[:start])
    if "\n" in left.gap + right.gap:
        return True
    # With no capital to show that a sentence begins, a few words may be one that names both tags.
    is_short = after(text, 0).kind is Kind.CASELESS and start < _SHORT
    return bool(text[:start].strip(" .…")) and not (is_short or left.kind is Kind.COLON)


def _ends_at_a_new_line(text: str, start: int, left: Side, right: Side) -> bool:
    if "\n" not in right.gap and right.kind is not Kind.NOTHING:
        return left.kind is Kind.WHOLE and right == (Kind.WHOLE, "")
    if left.kind is Kind.WHOLE:
        return True
    if left not in ((Kind.WORD, "\n"), (Kind.CASELESS, "\n")) or right.kind is Kind.NOTHING:
        return False
    # The line before has no full stop, so it may be a heading, or part of a sample.
    paragraph = text[max(0, start - _REACH) : start].rpartition("\n\n")[2]
    if paragraph.startswith("#") and paragraph.count("\n") == 1:
        return False
    if right.begins and right.gap == "\n\n":
        return True
    is_introduced = ":\n" in paragraph or "\uff1a\n" in paragraph
    return not is_introduced and (right.kind is Kind.WHOLE or _has_no_capitals(text[:start]))


def _has_no_capitals(text: str) -> bool:
    """Whether these are plain words by a writer whose sentences begin in lower case."""
    return text[0].islower() and text.islower() and bool(_WORDS.fullmatch(text))


def _kind(character: str) -> Kind:
    if character in ":\uff1a":
        return Kind.COLON
    if character.islower() or character.isupper() or character.isdigit():
        return Kind.WORD
    category = unicodedata.category(character)
    if category in ("So", "Cs"):  # an emoji ends a sentence as well as a full stop does
        return Kind.WHOLE
    return Kind.CASELESS if category[0] in "LM" else Kind.OTHER


def _gap(space: str) -> str:
    return "\n" * min(2, space.count("\n")) or " " * bool(space)
