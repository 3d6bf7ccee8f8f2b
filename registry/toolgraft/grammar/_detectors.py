"""Detectors: immutable descriptions of how a format marks reasoning and tool calls."""

from dataclasses import dataclass
from typing import Literal

from toolgraft.grammar._markup import CallMarkup, Markup, Tags, any_of
from toolgraft.grammar.bodies.body import CallBody

Thinking = Literal["open", "auto", "off"]
"""How reasoning starts: the prompt opened it, the model may open it, or there is none."""


@dataclass(frozen=True, eq=False, kw_only=True)
class ReasoningDetector(Markup):
    tags: Tags
    """The tags around reasoning."""
    other_tags: tuple[Tags, ...] = ()
    """Pairs that some checkpoints or requests use instead."""
    reserved: bool = False
    """Whether the tags are special tokens that are never ordinary text, so they count anywhere."""

    @property
    def any_tags(self) -> Tags:
        return any_of(self.tags, *self.other_tags)

    @property
    def markers(self) -> tuple[str, ...]:
        return (*(() if self.channels else self.any_tags.markers), *super().markers)

    def thinking_after(self, prompt: str) -> Thinking:
        """How reasoning starts after this prompt. Only its end counts: users type tags too."""
        end, tags = prompt.rstrip(), self.any_tags
        if end.endswith(tags.openers):
            return "open"
        return "off" if end.endswith(tags.closers + any_of(*self.answer[:1]).openers) else "auto"


@dataclass(frozen=True, eq=False, kw_only=True)
class ToolCallDetector(CallMarkup):
    body: CallBody
    """Reads the name and the arguments, between the tags of a call."""

    @property
    def body_markers(self) -> tuple[str, ...]:
        return self.body.markers
