"""The parts of a format's description that bodies need to know: everything but the body itself."""

import os
import re
from dataclasses import dataclass
from typing import NamedTuple

from toolgraft.grammar._templates import Spelling, markers_in, spellings, usual


@dataclass(frozen=True, init=False)
class Tags:
    """The opening and closing markers around something. A format may lack either."""

    openers: tuple[str, ...]
    closers: tuple[str, ...]

    def __init__(self, open: Spelling = (), close: Spelling = ()) -> None:
        object.__setattr__(self, "openers", spellings(open))
        object.__setattr__(self, "closers", spellings(close))

    @property
    def open(self) -> str:
        return usual(self.openers)

    @property
    def close(self) -> str:
        return usual(self.closers)

    @property
    def markers(self) -> tuple[str, ...]:
        return self.openers + self.closers


NO_TAGS = Tags()


def any_of(*pairs: Tags) -> Tags:
    return Tags(sum((p.openers for p in pairs), ()), sum((p.closers for p in pairs), ()))


@dataclass(frozen=True, eq=False, kw_only=True)
class Channels:
    """Output that is a series of messages, each with a header that says what it contains."""

    start: str
    """What begins a message. For the first message, it is in the prompt."""
    header_parts: tuple[str, ...]
    """Templates for the parts of a header, which may come in any order."""
    header_end: Spelling
    close: Spelling
    is_reasoning: str
    """A regular expression that is searched for in a header. So are the next two."""
    is_call: str
    """A group `name` in it gives the tool, where the message itself does not."""
    is_internal: str | None = None
    """A message to a tool that is built into the model. The client does not get it."""
    content_header: str
    """The usual header of content, after `start`."""
    call_header: str
    """The usual header of a call, as a template."""

    @property
    def markers(self) -> tuple[str, ...]:
        return (*markers_in(self.header_parts, self.header_end), *spellings(self.close))


class CallIds(NamedTuple):
    well_formed: str = r"\S+"
    """A regular expression for the model's own ids that are kept."""
    others: str = "call_{random:.24}"
    """The id of any other call: from 32 `random` hex digits, the `name`, and the `number` of
    earlier calls."""

    def new(self, name: str, number: int) -> str:
        return self.others.format(random=os.urandom(16).hex(), name=name, number=number)

    def is_native(self, id: str, name: str) -> bool:
        """Whether the model can have written this id. With the default ids, any will pass."""
        if "{random" in self.others:
            return self == CallIds() or re.fullmatch(self.well_formed, id) is not None
        before, _, after = self.others.format(name=name, number="\0").partition("\0")
        return id.startswith(before) and id[len(before) :].removesuffix(after).isdigit()


@dataclass(frozen=True, eq=False, kw_only=True)
class Markup:
    format: str
    """The name that it is registered under: a-z, 0-9 and _."""
    framing: str = ""
    """The character that the chat template writes around the outermost markers. It is removed."""
    answer: tuple[Tags, ...] = ()
    """Tags around the answer, innermost first. Either detector removes them."""
    channels: Channels | None = None
    """For a format whose output is a series of messages with headers."""

    @property
    def markers(self) -> tuple[str, ...]:
        around_answer = (marker for tags in self.answer for marker in tags.markers)
        return (*around_answer, *(self.channels.markers if self.channels else ()))


@dataclass(frozen=True, eq=False, kw_only=True)
class CallMarkup(Markup):
    call: Tags
    """The tags around one call."""
    section: Tags = NO_TAGS
    """The tags around a run of calls. A call without them is still a call."""
    wrapper: Tags = NO_TAGS
    """Like `section`, but the chat template repeats them for each call."""
    gap: str = ""
    """The whitespace that the chat template writes between these tags."""
    bare: tuple[str, ...] = ()
    """Openers that are also ordinary text, so the call must name an offered tool. With "", a call
    needs no opener at the start of the answer."""
    drafts: bool = False
    """Whether the model often drafts calls while it reasons. This matters only when a stock tool
    parser follows, which loses a call that was held: if False, a call in reasoning is then real."""
    ids: CallIds = CallIds()  # noqa: RUF009 (a tuple)
    """Which call ids are kept, and how others are generated."""

    @property
    def outer(self) -> Tags:
        return any_of(self.section, self.wrapper)

    @property
    def openers(self) -> tuple[str, ...]:
        return (*self.outer.openers, *self.call.openers, *spellings(self.bare))

    @property
    def body_markers(self) -> tuple[str, ...]:
        return ()

    @property
    def markers(self) -> tuple[str, ...]:
        return (*self.outer.markers, *self.call.markers, *self.body_markers, *super().markers)
