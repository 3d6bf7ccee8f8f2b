"""Each part of vLLM that the adapter wraps, replaces or reads once a graft is requested.

The tests check this table against every release, and a server checks it as it starts.
"""

from toolgraft.adapter import Seam

_OPENAI = "vllm.entrypoints.openai"
_CHAT = "serving_chat", "chat_completion.serving"
_RESPONSES = "serving_responses", "responses.serving"


def _serving(
    modules: tuple[str, str], name: str, until: str, lost: str, required: bool = False
) -> list[Seam]:
    """The serving code moved in 0.15. From the release `until`, the seam is not needed."""
    ranges = "<0.15", ">=0.15" + (f",<{until}" if until else "")
    return [
        Seam(f"{_OPENAI}.{module}:{name}", releases, lost, required)
        for module, releases in zip(modules, ranges, strict=True)
    ]


def _chat(method: str, until: str, lost: str) -> list[Seam]:
    return _serving(_CHAT, f"OpenAIServingChat.{method}", until, lost, required=True)


def _responses(method: str, until: str, lost: str) -> list[Seam]:
    return _serving(
        _RESPONSES, f"OpenAIServingResponses.{method}", until, f"{lost} on /v1/responses"
    )


_TOOLS = "vllm.tool_parsers:ToolParserManager"
_REASONING = "vllm.reasoning:ReasoningParserManager"
_GRAMMARS = "vllm.v1.structured_output:StructuredOutputManager"
_PARSER = "vllm.parser.abstract_parser:Parser"
_HISTORY = "fixing a request's history"
_THINKING = "a template that reads earlier reasoning as `thinking`"
_OPTIONAL = "a grammar on responses that skip reasoning"

NAME_SEAMS = [
    Seam(f"{_TOOLS}.list_registered", "", "the graft_ names", required=True),
    Seam(f"{_TOOLS}.get_tool_parser", "", "the graft_ names", required=True),
    Seam(f"{_REASONING}.list_registered", "", "the graft_ names", required=True),
    Seam(f"{_REASONING}.get_reasoning_parser", "", "the graft_ names", required=True),
]
"""The only seams that are wrapped when no graft is requested."""

SEAMS = [
    *NAME_SEAMS,
    *_chat("__init__", "", "learning which model and parsers are served"),
    *_chat("create_chat_completion", "0.23", "keeping reasoning markers in the text"),
    *_chat("_parse_tool_calls_from_content", "0.23", "keeping a truncated call out of the content"),
    *_chat("chat_completion_stream_generator", "0.33", "held text and the finish reason"),
    *_chat(
        "chat_completion_full_generator", "0.33", "seeing the prompt of a non-streaming response"
    ),
    *_responses("__init__", "", "learning which parsers are served"),
    *_responses("responses_stream_generator", "0.33", "forced calls and the status of a stream"),
    *_responses("create_responses", "0.23", "earlier calls that have no item id"),
    *_responses("_make_response_output_items", "0.23", "non-streaming calls"),
    *_responses("_process_simple_streaming_events", "0.33", "streamed calls and their ids"),
    *_responses("responses_full_generator", "0.33", "seeing the prompt"),
    *_serving(_RESPONSES, "ResponsesRequest.to_sampling_params", "", "markers on /v1/responses"),
    Seam(
        "vllm.parser.parser_manager:ParserManager.get_parser",
        ">=0.16",
        "one parser for both reasoning and tool calls",
        required=True,
    ),
    Seam(f"{_PARSER}.parse", ">=0.23", "non-streaming responses", required=True),
    Seam(f"{_PARSER}.parse_delta", ">=0.23", "streaming responses", required=True),
    Seam(f"{_PARSER}.set_prompt_token_ids", ">=0.33", "seeing the prompt", required=True),
    Seam(f"{_PARSER}.set_history_tool_call_count", ">=0.33", "numbering native call ids"),
    Seam("vllm.parser.metrics:record_tool_parser_invocation", ">=0.24", "the parser's counter"),
    Seam("vllm.outputs:CompletionOutput.stop_reason", "", "detecting truncation", required=True),
    Seam(f"{_OPENAI}.serving_engine:OpenAIServing._preprocess_chat", "<0.15", _HISTORY),
    Seam("vllm.renderers.hf:HfRenderer.render_messages_async", ">=0.15", _HISTORY),
    Seam("vllm.entrypoints.chat_utils:_parse_chat_message_content", "<0.32", _THINKING),
    Seam("vllm.renderers.chat_utils:_parse_chat_message_content", "==0.32.*", _THINKING),
    *(
        Seam(
            f"vllm.v1.structured_output.backend_{name.lower()}:{name}Backend.compile_grammar",
            "",
            f"strict calls once a request has needed {name.lower()}",
        )
        for name in ("Guidance", "Outlines")
    ),
    Seam(f"{_GRAMMARS}.grammar_init", "", _OPTIONAL),
    Seam(f"{_GRAMMARS}._get_reasoner", ">=0.20.1", _OPTIONAL),
    Seam(
        "vllm.tokenizers.mistral:MistralTokenizer.convert_tokens_to_string",
        "",
        "Mistral's think tags",
    ),
]
