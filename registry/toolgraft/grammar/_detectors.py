"""Detectors: immutable descriptions of how a format marks reasoning and tool calls."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from toolgraft.grammar._call import CallBody

Thinking = Literal["open", "auto", "off"]
"""How reasoning starts: the prompt opened it, the model may open it, or there is none."""


class Tags(NamedTuple):
    open: str
    close: str


@dataclass(frozen=True, eq=False, kw_only=True)
class ReasoningDetector:
    format: str
    tags: Tags
    framing: str = ""
    """The character that the template writes around the tags, if any. It is markup."""

    @property
    def markers(self) -> tuple[str, ...]:
        return self.tags

    def thinking_after(self, prompt: str) -> Thinking:
        """How reasoning starts after this prompt. Only its end counts: users type tags too."""
        end = prompt.rstrip()
        if end.endswith(self.tags.open):
            return "open"
        return "off" if end.endswith(self.tags.close) else "auto"


@dataclass(frozen=True, eq=False, kw_only=True)
class ToolCallDetector:
    format: str
    call: Tags
    body: CallBody
    sections: tuple[Tags, ...] = ()
    """Each spelling of the wrapper around a run of calls. A call without it is still a call."""
    framing: str = ""
    """The character that the template writes before a call, if any. It is markup."""
    drafts: bool = False
    """Whether models also write calls while they think, without meaning them."""

    @property
    def openers(self) -> tuple[str, ...]:
        return (*(section.open for section in self.sections), self.call.open)

    @property
    def markers(self) -> tuple[str, ...]:
        wrappers = (marker for section in self.sections for marker in section)
        return (*wrappers, *self.call, *self.body.markers)
