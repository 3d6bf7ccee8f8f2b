"""A reasoning detector as vLLM's ReasoningParser: the first of two stages.

It hands calls on as they were written, so any tool parser can follow it.
"""

from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

from toolgraft import Content, Event, Message, Stream
from toolgraft.adapter import Graft, thinking_from_model, thinking_from_prompt
from toolgraft.grammar import DEFAULT_HOLD, Hold, Thinking
from toolgraft_vllm.grammar_gate import GrammarGate
from toolgraft_vllm.progress import Progress, offered_tools, wants_calls
from toolgraft_vllm.protocol import to_delta


def reasoning_parser_class(graft: Graft) -> type:
    members = {"graft": graft, "detector": graft.reasoning}
    return type(f"GraftReasoningParser[{graft.format}]", (GraftReasoningParser,), members)


class GraftReasoningParser(GrammarGate):
    graft: ClassVar[Graft]

    def __init__(self, tokenizer: Any, *args: Any, **kwargs: Any) -> None:
        super().__init__(tokenizer, *args, **kwargs)
        self.progress = Progress()
        self._switches = kwargs.get("chat_template_kwargs")
        self._streams: dict[int, Stream] = {}
        self._handed_off: dict[int, str] = {}

    def thinking(self, request: Any) -> Thinking:
        if self.progress.prompt_ids:
            continued = bool(getattr(request, "continue_final_message", False))
            return thinking_from_prompt(
                self.detector, self.model_tokenizer, self.progress.prompt_ids, continued
            )
        return thinking_from_model(self.detector, self.model_tokenizer, self._switches)

    def extract_reasoning(self, model_output: str, request: Any) -> tuple[str | None, str | None]:
        stream = self._new_stream(request, "whole")
        message = Message.from_events(stream.feed(model_output) + stream.finish())
        return message.reasoning, message.content

    def parse_step(self, text: str) -> Any:
        choice = self.progress.choice
        if choice in self._handed_off:
            return to_delta([Content(text)])
        request = self.progress.request
        second_stage = wants_calls(request)
        if choice not in self._streams:
            # Stock tool parsers lose a call that comes all at once, so none is held for them.
            self._streams[choice] = self._new_stream(request, 0 if second_stage else DEFAULT_HOLD)
        stream = self._streams[choice]
        events = stream.feed(text) if text else []
        # vLLM hands off once and never comes back, so nothing may stay held.
        if self.progress.finished or (second_stage and _content(events)):
            events += stream.finish()
            self._handed_off[choice] = _content(events)
        return to_delta(events)

    def extract_reasoning_streaming(
        self,
        previous_text: str,
        current_text: str,
        delta_text: str,
        previous_token_ids: Sequence[int],
        current_token_ids: Sequence[int],
        delta_token_ids: Sequence[int],
    ) -> Any:
        return self.parse_step(delta_text)

    # The API server asks these about text that it has fed us. Text can lag behind ids, so text
    # decides. The engine core feeds no text, and gets the gate's pure answers.

    def is_reasoning_end(self, input_ids: Sequence[int]) -> bool:
        if self.progress.choice in self._streams:
            return bool(self._handed_off.get(self.progress.choice))
        return super().is_reasoning_end(input_ids)

    def is_reasoning_end_streaming(
        self, input_ids: Sequence[int], delta_ids: Iterable[int]
    ) -> bool:
        if self.progress.choice in self._streams:
            return self.is_reasoning_end(input_ids)
        return super().is_reasoning_end_streaming(input_ids, delta_ids)

    def extract_content_ids(self, input_ids: list[int]) -> list[int]:
        # Stock tool parsers count marker ids, which may have come in steps that we held back.
        content = self._handed_off.get(self.progress.choice, "")
        return list(self.model_tokenizer.encode(content, add_special_tokens=False))

    def count_reasoning_tokens(self, token_ids: Sequence[int]) -> int:
        return self.reasoning_length(token_ids, self.thinking(self.progress.request))

    def _new_stream(self, request: Any, hold: Hold) -> Stream:
        return Stream(
            self.detector,
            self.graft.tool_calls,
            tools=offered_tools(request),
            thinking=self.thinking(request),
            hold=hold,
            verbatim=True,
        )


def _content(events: list[Event]) -> str:
    return "".join(event.text for event in events if isinstance(event, Content))
