"""Classifies the text on each side of a marker, to tell real markup from a mention of it.

A model writes a marker between two complete texts. Someone who mentions a marker writes it inside a
sentence. So a marker counts as markup only if the text around it shows a break; in doubt, it stays
text.
"""

import re
import unicodedata
from enum import Enum, auto
from typing import NamedTuple

_MAX_DISTANCE = 256
_SHORT = 24
_SENTENCE_ENDS = ".!?…。\uff01\uff1f\uff0e\u0964\u0965\u061f\u06d4\u0589\u1362\u104b\u17d4"
_CLOSING = "\"'`)]}*_$%”\u2019»」』\uff09】\ufe0f"
_ITEM_OR_INITIAL = re.compile(r"(?:(?:^|\n)[ \t#*]*\d+|[ .(][^\W\d])\.\Z")
_WILDCARD = re.compile(r"\.\*\)?\Z")
_WORDS = re.compile(r"[\w\s,']*")
_OPENING = re.compile(
    r"""[\d“„«「¿¡]|[`{\[<$"']\S|\\[\[(]|\\\w\w|```|[{\[]\s|#+ |\*\*?\w|[-*>] \S|-\d|\| """
)


class Kind(Enum):
    NOTHING = auto()
    SENTENCE = auto()
    """A sentence ends before the marker, or one begins after it."""
    WORD = auto()
    """A word in a script that has capitals. After the marker, it is in lower case."""
    CASELESS = auto()
    """A word in a script without capitals, and often without spaces, which is no evidence."""
    COLON = auto()
    OTHER = auto()


_NO_BEGINNING = (Kind.NOTHING, Kind.WORD)


class Side(NamedTuple):
    kind: Kind
    gap: str
    """What separates it from the marker: nothing, a space, or one or two line breaks."""

    @property
    def is_break(self) -> bool:
        return self.kind in (Kind.NOTHING, Kind.SENTENCE)

    @property
    def begins_text(self) -> bool:
        """For the side after a marker: whether a new text begins there."""
        return self.kind is Kind.SENTENCE or ("\n" in self.gap and self.kind not in _NO_BEGINNING)

    @property
    def continues(self) -> bool:
        """For the side after a marker: whether it continues the marker's sentence."""
        return "\n" not in self.gap and (
            self.kind in (Kind.COLON, Kind.OTHER) or (self.gap == " " and not self.is_break)
        )


def before(text: str, at: int, start: int = 0) -> Side:
    """Classify the text between `start` and the marker at `at`."""
    near = text[max(start, at - _MAX_DISTANCE) : at]
    words = near.rstrip()
    space = near[len(words) :]
    gap = _gap(space) if space.endswith("\n") else " " * bool(space)
    if not words:
        return Side(Kind.NOTHING if at - start <= _MAX_DISTANCE else Kind.OTHER, gap)
    # Indented code, an emoji used as a bullet, and the pattern `.*` are not sentence ends.
    is_indented = "\n" in space and space.endswith(("  ", "\t"))
    is_bullet = gap == " " and _kind(words.rstrip(_CLOSING)[-1:] or " ") is Kind.SENTENCE
    if is_indented or is_bullet or (not gap and _WILDCARD.search(words[-3:])):
        return Side(Kind.OTHER, gap)
    # The end of a code block, a formula or a table row counts as the end of a sentence.
    if words.endswith(("\n```", "\n~~~", "\n$$", "\n\\]")) or (gap == "\n" and words[-2:] == " |"):
        return Side(Kind.SENTENCE, gap)
    words = words.rstrip(_CLOSING)
    stem = words.rstrip(_SENTENCE_ENDS)
    if stem == words:
        return Side(_kind(words[-1:] or " "), gap)
    # A full stop in a pattern, ellipsis, list number or abbreviation does not end a sentence.
    is_stop = stem.rstrip(" " + _CLOSING)[-1:] not in ("", ".", "(", "[", "\\")
    is_omission = stem[-1:].isspace() and words.endswith(("..", "…", " ."))
    is_label = gap == " " and _ITEM_OR_INITIAL.search(words[-16:])
    return Side(Kind.SENTENCE if is_stop and not (is_omission or is_label) else Kind.OTHER, gap)


def after(text: str, at: int) -> Side:
    """Classify the text after the marker that ends at `at`."""
    near = text[at : at + _MAX_DISTANCE]
    words = near.lstrip()
    gap = _gap(near[: len(near) - len(words)])
    if not words:
        return Side(Kind.NOTHING if len(text) - at <= _MAX_DISTANCE else Kind.OTHER, gap)
    is_sentence_start = words[0].isupper() or _OPENING.match(words)
    return Side(Kind.SENTENCE if is_sentence_start else _kind(words[0]), gap)


def ends_reasoning(text: str, start: int, end: int) -> bool:
    """Whether the text around a closer proves that it ends reasoning, though no opener came."""
    left, right = before(text, start), after(text, end)
    if text[0] == right.gap == " " and left.is_break:
        # Some models pad every part with spaces, including the first.
        return right.kind in (Kind.SENTENCE, Kind.CASELESS)
    if right.continues:
        return False
    if left.kind is Kind.NOTHING:
        return right.begins_text and right.gap != " "
    if "\n" in left.gap:
        return _ends_at_a_new_line(text, start, left, right)
    if left.kind is Kind.SENTENCE:
        trails_off = right == (Kind.WORD, "") and text.endswith(("..", "…"), 0, start)
        return right.begins_text or not (left.gap or trails_off)
    # In a language with spaces, someone who mentions a tag does not attach it to a word.
    return left == (Kind.WORD, "") and (
        right.begins_text or (right.kind is Kind.WORD and _has_no_capitals(text[:start]))
    )


def may_end_reasoning(text: str, start: int, end: int) -> bool:
    """The weaker test for a text that began with the opener: no sentence may run through it."""
    left, right = before(text, start), after(text, end)
    if right.continues:
        return left == right == (Kind.WORD, " ") and _has_no_capitals(text[:start])
    if "\n" in left.gap + right.gap:
        return True
    # Without a capital to mark a sentence's start, a few words may just mention both tags.
    is_short = after(text, 0).kind is Kind.CASELESS and start < _SHORT
    return bool(text[:start].strip(" .…")) and not (is_short or left.kind is Kind.COLON)


def _ends_at_a_new_line(text: str, start: int, left: Side, right: Side) -> bool:
    if "\n" not in right.gap and right.kind is not Kind.NOTHING:
        return left.kind is Kind.SENTENCE and right == (Kind.SENTENCE, "")
    if left.kind is Kind.SENTENCE:
        return True
    if left not in ((Kind.WORD, "\n"), (Kind.CASELESS, "\n")) or right.kind is Kind.NOTHING:
        return False
    # The previous line has no full stop, so it may be a heading or part of an example.
    paragraph = text[max(0, start - _MAX_DISTANCE) : start].rpartition("\n\n")[2]
    if paragraph.startswith("#") and paragraph.count("\n") == 1:
        return False
    if right.begins_text and right.gap == "\n\n":
        return True
    is_introduced = ":\n" in paragraph or "\uff1a\n" in paragraph
    return not is_introduced and (right.kind is Kind.SENTENCE or _has_no_capitals(text[:start]))


def _has_no_capitals(text: str) -> bool:
    """Whether the text is plain words from a writer who starts sentences in lower case."""
    return text[0].islower() and text.islower() and bool(_WORDS.fullmatch(text))


def _kind(character: str) -> Kind:
    if character in ":\uff1a":
        return Kind.COLON
    if character.islower() or character.isupper() or character.isdigit():
        return Kind.WORD
    category = unicodedata.category(character)
    if category in ("So", "Cs"):  # an emoji ends a sentence as well as a full stop does
        return Kind.SENTENCE
    return Kind.CASELESS if category[0] in "LM" else Kind.OTHER


def _gap(space: str) -> str:
    return "\n" * min(2, space.count("\n")) or " " * bool(space)
