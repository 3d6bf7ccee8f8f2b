"""Each part of SGLang that the adapter wraps or relies on once a graft is requested.

The tests check this table against every release, and a server checks it as it starts.
"""

from toolgraft.adapter import Seam

_ARGUMENTS = "sglang.srt.server_args:ServerArgs"
_HTTP = "sglang.srt.entrypoints.http_server"
_IN_CHAT = "sglang.srt.entrypoints.openai.serving_chat"
_IN_RESPONSES = "sglang.srt.entrypoints.openai.serving_responses"
_MESSAGES = "sglang.srt.entrypoints.anthropic.serving:AnthropicServing"
_CHAT = f"{_IN_CHAT}:OpenAIServingChat"
_RESPONSES = f"{_IN_RESPONSES}:OpenAIServingResponses"

NAME_SEAMS = [
    Seam(f"{_ARGUMENTS}.{method}", "", "the graft_ names", required=True)
    for method in ("add_cli_args", "from_cli_args", "check_server_args")
]
"""The only seams that are wrapped when no graft is requested."""

_REQUIRED = [
    (f"{_IN_CHAT}:FunctionCallParser.ToolCallParserEnum", "", "registering tool parsers"),
    (f"{_IN_CHAT}:FunctionCallParser.__init__", "", "learning the offered tools"),
    (f"{_IN_CHAT}:ReasoningParser.DetectorMap", "", "registering reasoning parsers"),
    (f"{_IN_CHAT}:ReasoningParser.__init__", "", "learning how the prompt ends"),
    (f"{_IN_CHAT}:ChatCompletionRequest.to_sampling_params", "", "keeping markers in the text"),
    (f"{_CHAT}.__init__", "", "learning which tokenizer is served"),
    (f"{_CHAT}._process_messages", "", "seeing the prompt"),
    (f"{_CHAT}._get_history_tool_calls_cnt", "", "numbering native call ids"),
    (f"{_CHAT}._process_reasoning_stream", "", "detecting a truncated stream"),
    (f"{_CHAT}._process_tool_call_stream", "", "detecting a truncated stream"),
    (f"{_CHAT}._build_chat_response", "", "detecting a truncated response"),
    (f"{_CHAT}._process_tool_calls", "", "detecting a truncated response"),
    (f"{_CHAT}._encoding_output", ">=0.5.23", "models that SGLang parses by token ids"),
    (f"{_HTTP}:write_data_for_multi_tokenizer", "<1", "loading in tokenizer workers"),
]

SEAMS = [
    *NAME_SEAMS,
    *(Seam(*row, required=True) for row in _REQUIRED),
    Seam(f"{_CHAT}._get_reasoning_from_request", ">=0.5.6.post1", "starting a grammar on time"),
    Seam(f"{_CHAT}._process_tool_call_id", "", "native call ids"),
    Seam(f"{_CHAT}._convert_to_internal_request", "", "`reasoning` and `parallel_tool_calls`"),
    Seam(
        f"{_MESSAGES}._convert_to_chat_completion_request",
        ">=0.5.9",
        "malformed calls on /v1/messages",
    ),
    Seam(f"{_CHAT}._generate_chat_stream", "<0.5.23", "the logprobs of held text"),
    Seam(f"{_CHAT}._process_streaming_logprobs", "<0.5.23", "the logprobs of held text"),
    Seam(f"{_CHAT}._validate_request", ">=0.5.23", "refusing include_internal_content"),
    Seam(f"{_IN_CHAT}:Glm47MoeDetector", ">=1", "the grammar of GLM-4.7"),
    Seam(f"{_IN_CHAT}:JsonArrayParser.__init__", "", "forced calls that arrive in large deltas"),
    Seam(f"{_RESPONSES}.create_responses", "", "malformed calls in the input of /v1/responses"),
    Seam(f"{_RESPONSES}._process_messages", "", "seeing the prompt on /v1/responses"),
    Seam(f"{_RESPONSES}._make_request", "", "seeing the prompt on /v1/responses"),
    Seam(
        f"{_RESPONSES}.responses_stream_generator_non_harmony",
        ">=0.5.14",
        "gpt-oss and native ids on /v1/responses",
    ),
    Seam(
        f"{_IN_RESPONSES}:ResponseFunctionToolCall.__init__",
        ">=0.5.14",
        "native ids on /v1/responses",
    ),
    Seam(f"{_IN_RESPONSES}:ResponsesRequest.to_sampling_params", "", "markers on /v1/responses"),
    Seam(f"{_IN_RESPONSES}:SimpleContext.append_output", "", "truncation on /v1/responses"),
]
