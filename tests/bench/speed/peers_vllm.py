"""vLLM's parsers, called as its chat serving code calls them."""

from contextlib import ExitStack
from importlib import import_module
from importlib.util import find_spec

from transformers import AutoTokenizer
from vllm.reasoning import ReasoningParserManager
from vllm.tool_parsers import ToolParserManager, abstract_tool_parser

from toolgraft_vllm.inject import inject
from toolgraft_vllm.response_state import ResponseState


class Engine:
    def __init__(self, model, tools):
        inject()
        ResponseState.is_served = True  # as serving code would have it
        self.tokenizer = AutoTokenizer.from_pretrained(model)
        self.vocabulary = self.tokenizer.get_added_vocab()
        self.prompt = self.tokenizer.encode("assistant: ")
        self.request = abstract_tool_parser.ChatCompletionRequest(
            messages=[{"role": "user", "content": "Go."}], tools=tools, stream=True
        )

    def has(self, tool, reasoning):
        return tool in ToolParserManager.list_registered() and (
            reasoning in ReasoningParserManager.list_registered()
        )

    def peer(self, tool, reasoning):
        return (Unified if find_spec("vllm.parser") else Split)(self, tool, reasoning)


class Peer:
    def __init__(self, engine):
        self.engine = engine

    def ids(self, delta):
        return [self.engine.vocabulary.get(delta, ord("a"))]

    def collect(self, delta, collected):
        if delta:
            collected.reasoning.append(delta.reasoning or "")
            collected.content.append(delta.content or "")
            for call in delta.tool_calls or ():
                function = dict(call.function)
                collected.call(call.index, function.get("name"), function.get("arguments"))


class Unified(Peer):
    def __init__(self, engine, tool, reasoning):
        super().__init__(engine)
        manager = import_module("vllm.parser.parser_manager").ParserManager
        parser_class = manager.get_parser(tool, reasoning, enable_auto_tools=True)
        self.parser = parser_class(engine.tokenizer, engine.request.tools)

    def prepare(self, delta, last):
        return delta, self.ids(delta), last

    def step(self, delta, ids, last):
        engine = self.engine
        return self.parser.parse_delta(delta, ids, engine.request, engine.prompt, finished=last)


class Split(Peer):
    """The reasoning parser until it says that reasoning has ended, and then the tool parser."""

    active = ExitStack()

    def __init__(self, engine, tool, reasoning):
        super().__init__(engine)
        self.reasoner = ReasoningParserManager.get_reasoning_parser(reasoning)(engine.tokenizer)
        self.calls = ToolParserManager.get_tool_parser(tool)(engine.tokenizer)
        self.state = ResponseState(engine.request)
        self.state.prompt_ids = engine.prompt
        self.state.merged_reasoning = getattr(self.reasoner, "graft", None)
        if self.state.merged_reasoning:
            self.active.close()
            self.active.enter_context(self.state.active())
        self.reasoning = self.state.merged_reasoning is None
        self.text, self.before, self.so_far = "", [], []

    def prepare(self, delta, last):
        previous, self.text, ids = self.text, self.text + delta, self.ids(delta)
        step = self.reasoning, (previous, self.text, delta, self.before, self.so_far, ids), last
        if self.reasoning and self.reasoner.is_reasoning_end(ids):
            self.reasoning, self.text, self.before, self.so_far = False, "", [], []
        return step

    def step(self, reasoning, arguments, last):
        self.state.finished, ids = last, arguments[5]
        arguments[4].extend(ids)
        if reasoning:
            delta = self.reasoner.extract_reasoning_streaming(*arguments)
            self.reasoner.is_reasoning_end(ids)
        else:
            delta = self.calls.extract_tool_calls_streaming(*arguments, self.engine.request)
        arguments[3].extend(ids)
        return delta
