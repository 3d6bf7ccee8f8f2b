"""SGLang's parsers, called as its chat serving code calls them."""

from toolgraft_sglang.scripted import launch  # noqa: F401 (it stands in for the GPU kernels)

# isort: split
from sglang.srt.entrypoints.openai.protocol import Tool
from sglang.srt.function_call.function_call_parser import FunctionCallParser
from sglang.srt.parser.reasoning_parser import ReasoningParser
from transformers import AutoTokenizer

from toolgraft_sglang import registration
from toolgraft_sglang.request_state import ChoiceState, ServedModel, current_choice


class Engine:
    def __init__(self, model, tools):
        registration.register_when_imported()
        ServedModel.tokenizer = AutoTokenizer.from_pretrained(model)  # as serving code leaves it
        current_choice.set(ChoiceState(finish_reason={"type": "stop"}))
        self.tools = [Tool(**tool) for tool in tools]

    def has(self, tool, reasoning):
        return tool in FunctionCallParser.ToolCallParserEnum and (
            reasoning in ReasoningParser.DetectorMap
        )

    def peer(self, tool, reasoning):
        return Peer(FunctionCallParser(self.tools, tool), ReasoningParser(reasoning, True))


class Peer:
    def __init__(self, calls, reasoner):
        self.calls, self.reasoner = calls, reasoner
        self.has_segments = hasattr(calls, "parse_stream_segments")

    def prepare(self, delta, last):
        return delta, last

    def step(self, delta, last):
        reasoning, text = self.reasoner.parse_stream_chunk(delta)
        if self.has_segments:
            return reasoning, self.calls.parse_stream_segments(text or "", finished=last)
        segments = [self.calls.parse_stream_chunk(text or "")]
        if last and hasattr(self.calls.detector, "finish"):  # as with the stream-flush patch
            end = self.calls.detector.finish(self.calls.tools)
            segments.append((end.normal_text, end.calls))
        return reasoning, segments

    def collect(self, result, collected):
        collected.reasoning.append(result[0] or "")
        for text, calls in result[1]:
            collected.content.append(text or "")
            for call in calls:
                collected.call(call.tool_index, call.name, call.parameters)
