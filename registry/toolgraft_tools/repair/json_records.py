"""Splits a file's text into records and the text between them, without losing a character."""

import io
import json
import re
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import IO, Any, NamedTuple

MAX_RECORD = 64 << 20
"""In characters."""
CHUNK = 1 << 20
BLANK = "\ufeff \t\r\n"

_LEAD = re.compile(f"[{BLANK}]*")
_BETWEEN_ELEMENTS = re.compile(f"[{BLANK},]*")
_FIRST_LINE = re.compile(r"[^\r\n]*")
_DOCUMENT_START = re.compile(r"\[\s*(?:[{\[\]]|$)|\{\s*$")
_DECODER = json.JSONDecoder()
_DECODER_OF_HUGE_INTEGERS = json.JSONDecoder(parse_int=float)


class Piece(NamedTuple):
    """A stretch of the file: a record, a bad line (`problem`), or separators."""

    text: str
    line: int
    record: dict[str, Any] | list[Any] | None = None
    start: int = 0
    """Where in the text the record begins."""
    problem: str | None = None


def pieces_of(source: IO[str]) -> Iterator[Piece]:
    head = source.read(CHUNK)
    return _Document(source, head).pieces() if _is_document(head) else _lines(source, head)


def _is_document(head: str) -> bool:
    """Whether the file is an array or indented JSON. A line of JSONL may also be an array."""
    text = head.lstrip(BLANK)
    line = _matched(_FIRST_LINE, text, 0)
    more_follows = bool(text[len(line) :].strip(BLANK))
    return bool(_DOCUMENT_START.match(line)) and not (more_follows and _line(line, 1).record)


def _lines(source: IO[str], head: str) -> Iterator[Piece]:
    read_line = partial(source.readline, MAX_RECORD + 1)
    number, is_too_long = 1, False
    for text in chain(io.StringIO(head + read_line(), newline=""), iter(read_line, "")):
        # An overlong line arrives in several reads, and is reported only for the first.
        if is_too_long:
            yield Piece(text, number)
        elif is_too_long := len(text) > MAX_RECORD:
            yield Piece(text, number, problem=_too_long())
        else:
            yield _line(text, number)
        if text[-1] in "\r\n":
            number, is_too_long = number + 1, False


def _line(text: str, number: int) -> Piece:
    start = 0 if text[0] == "{" else len(_matched(_LEAD, text, 0))
    if start == len(text):
        return Piece(text, number)
    try:
        value, end = _decode(text, start)
    except (json.JSONDecodeError, RecursionError) as error:
        return Piece(text, number, problem=_not_json(error))
    if text[end:].strip(BLANK):
        return Piece(text, number, problem=f"is not JSON (more text from column {end + 1})")
    return _checked(text, number, value, start)


class _Document:
    """Reads an array's elements, or indented records, one at a time."""

    def __init__(self, source: IO[str], head: str) -> None:
        self._source = source
        self._text, self._at, self._line = head, 0, 1

    def pieces(self) -> Iterator[Piece]:
        in_array, gap = False, ""
        while self._at < len(self._text) or self._read_more():
            if blank := _matched(_BETWEEN_ELEMENTS, self._text, self._at):
                gap = (gap + blank)[-256:]
                yield self._take(len(blank))
                continue
            if self._text[self._at] == "[]"[in_array]:
                in_array = not in_array
                yield self._take(1)
            else:
                yield from self._element(indent=gap.rpartition("\n")[2] if "\n" in gap else "")
            gap = ""
        if in_array:
            yield Piece("", self._line, problem="ends the file inside an array")

    def _element(self, indent: str) -> Iterator[Piece]:
        while True:
            try:
                value, end = _decode(self._text, self._at)
            except RecursionError as error:
                problem = _not_json(error)
            except json.JSONDecodeError as error:
                problem = f"begins a record that is not JSON ({error.msg.removesuffix(' at')})"
                # No JSON token spans lines, so only an error on the last line can mean that more
                # text is needed.
                if self._text.find("\n", error.pos) < 0:
                    if len(self._text) - self._at > MAX_RECORD:
                        problem = _too_long()
                    elif self._read_more():
                        continue
            else:
                piece = self._take(end - self._at)
                yield _checked(piece.text, piece.line, value, 0)
                return
            # Copy the bad record through, up to the next line that begins an element.
            yield self._take(1)._replace(problem=problem)
            yield from self._skip_to(re.compile(rf"(?=\n{re.escape(indent)}[{{\[]|\n\])"))
            return

    def _skip_to(self, pattern: re.Pattern[str]) -> Iterator[Piece]:
        while not (found := pattern.search(self._text, self._at)):
            # Keep the end of the text, which may hold the first half of a match.
            yield self._take(max(0, len(self._text) - self._at - 512))
            if not self._read_more():
                break
        yield self._take((found.start() if found else len(self._text)) - self._at)

    def _take(self, length: int) -> Piece:
        piece = Piece(self._text[self._at : self._at + length], self._line)
        self._at += length
        self._line += piece.text.count("\n")
        return piece

    def _read_more(self) -> bool:
        """Double the unread text, so that a long record is decoded only a few times."""
        unread = self._text[self._at :]
        more = self._source.read(max(CHUNK, len(unread)))
        self._text, self._at = unread + more, 0
        return bool(more)


def _decode(text: str, start: int) -> tuple[Any, int]:
    try:
        return _DECODER.raw_decode(text, start)
    except json.JSONDecodeError:
        raise
    except ValueError:  # Python converts at most 4,300 digits
        return _DECODER_OF_HUGE_INTEGERS.raw_decode(text, start)


def _checked(text: str, line: int, value: object, start: int) -> Piece:
    if not isinstance(value, dict | list):
        return Piece(text, line, problem="is neither an object nor a list")
    if not text.isascii():
        try:
            # Invalid bytes were decoded as surrogates, which cannot be encoded.
            text.encode()
        except UnicodeEncodeError:
            return Piece(text, line, problem="is not UTF-8")
    return Piece(text, line, value, start)


def _not_json(error: json.JSONDecodeError | RecursionError) -> str:
    if isinstance(error, RecursionError):
        return "is nested too deeply"
    return f"is not JSON ({error.msg.removesuffix(' at')} at column {error.pos + 1})"


def _too_long() -> str:
    return f"has a record of over {MAX_RECORD:,} characters"


def _matched(run: re.Pattern[str], text: str, start: int) -> str:
    match = run.match(text, start)
    return match[0] if match else ""
