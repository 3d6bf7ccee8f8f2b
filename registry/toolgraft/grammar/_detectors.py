"""Detectors: immutable descriptions of how a format marks reasoning and tool calls."""

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

from toolgraft.grammar._tags import NO_TAGS, Spelling, Tags, spellings
from toolgraft.grammar._templates import markers_in

if TYPE_CHECKING:
    from toolgraft.grammar.bodies.body import CallBody

Thinking = Literal["open", "auto", "off"]
"""How reasoning starts: the prompt opened it, the model may open it, or there is none."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Channels:
    """Output that is a series of messages, each with a header that says what it holds."""

    start: str
    """What begins a message. The prompt has that of the first."""
    header_parts: tuple[str, ...]
    """Templates for what a header is made of, in any order."""
    header_end: Spelling
    close: Spelling
    is_reasoning: str
    """A regular expression, searched for in a header. So are the next two."""
    is_call: str
    """A group `name` in it gives the tool, where the message itself does not."""
    is_internal: str | None = None
    """A message to a tool that is built into the model. It is not for the client."""
    content_header: str
    """The usual header of content, after `start`."""
    call_header: str
    """The usual header of a call, as a template."""

    @property
    def markers(self) -> tuple[str, ...]:
        return (*markers_in(self.header_parts, self.header_end), *spellings(self.close))


@dataclass(frozen=True, eq=False, kw_only=True)
class _Detector:
    format: str
    """The name that it is registered under: a-z, 0-9 and _."""
    framing: str = ""
    """The character that the template writes around the outermost markers. It is markup."""
    answer: tuple[Tags, ...] = ()
    """Tags around the answer, innermost first. Either detector removes them."""
    channels: Channels | None = None
    """For a format whose output is a series of addressed messages."""

    @property
    def markers(self) -> tuple[str, ...]:
        around_answer = (marker for tags in self.answer for marker in tags.markers)
        return (*around_answer, *(self.channels.markers if self.channels else ()))


@dataclass(frozen=True, eq=False, kw_only=True)
class ReasoningDetector(_Detector):
    tags: Tags
    """The tags around reasoning."""
    other_tags: tuple[Tags, ...] = ()
    """Pairs that some checkpoints or requests use instead."""
    reserved: bool = False
    """Whether the tags are tokens that never stand for text, so that they count anywhere."""

    @property
    def any_tags(self) -> Tags:
        pairs = (self.tags, *self.other_tags)
        return Tags(
            tuple(opener for tags in pairs for opener in tags.openers),
            tuple(closer for tags in pairs for closer in tags.closers),
        )

    @property
    def markers(self) -> tuple[str, ...]:
        return (*(() if self.channels else self.any_tags.markers), *super().markers)

    def thinking_after(self, prompt: str) -> Thinking:
        """How reasoning starts after this prompt. Only its end counts: users type tags too."""
        end, tags = prompt.rstrip(), self.any_tags
        if end.endswith(tags.openers):
            return "open"
        answer_openers = tuple(opener for each in self.answer[:1] for opener in each.openers)
        return "off" if end.endswith(tags.closers + answer_openers) else "auto"


class CallIds(NamedTuple):
    well_formed: str = r"\S+"
    """A regular expression for the native ids that are kept."""
    others: str = "call_{random:.24}"
    """How other calls get theirs: from 32 `random` hex digits, the `name`, and the `number` of
    calls before."""

    def new(self, name: str, number: int) -> str:
        return self.others.format(random=os.urandom(16).hex(), name=name, number=number)


@dataclass(frozen=True, eq=False, kw_only=True)
class ToolCallDetector(_Detector):
    call: Tags
    """The tags around one call."""
    body: "CallBody"
    """Reads the name and the arguments between them."""
    section: Tags = NO_TAGS
    """The tags around a run of calls. A call without them is still a call."""
    wrapper: Tags = NO_TAGS
    """The same, where the template repeats them for each call."""
    gap: str = ""
    """The whitespace that the template writes between these tags."""
    bare: tuple[str, ...] = ()
    """Openers that are ordinary text too, so that a call must name an offered tool. With "",
    a call needs no opener at the start of the answer."""
    drafts: bool = False
    """Whether models often write calls while they think. It matters only before a stock tool
    parser, which loses a call that is held: without it, a call in reasoning is then real."""
    ids: CallIds = CallIds()  # noqa: RUF009 (a tuple)
    """Which ids are kept, and how others are made."""

    @property
    def outer(self) -> Tags:
        return Tags(
            self.section.openers + self.wrapper.openers, self.section.closers + self.wrapper.closers
        )

    @property
    def openers(self) -> tuple[str, ...]:
        return (*self.outer.openers, *self.call.openers, *spellings(self.bare))

    @property
    def markers(self) -> tuple[str, ...]:
        return (*self.outer.markers, *self.call.markers, *self.body.markers, *super().markers)
