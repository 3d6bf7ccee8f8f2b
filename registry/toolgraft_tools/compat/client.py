"""Sends a case to a scripted server through the official OpenAI client, and reads the reply."""

from collections.abc import Iterable
from typing import Any

import openai

from toolgraft._events import ToolCall
from toolgraft.adapter._script import write_script, write_script_as_text
from toolgraft.catalog import ScriptedServer
from toolgraft_tools.chat_replies import Json, accumulate, first_choice, tool_calls_of
from toolgraft_tools.compat.cases import Case
from toolgraft_tools.compat.judge import Reply
from toolgraft_tools.compat.standin import StandIn
from toolgraft_tools.compat.vocabulary import Vocabulary
from toolgraft_tools.matrix.score import MODES

MODEL_NAME = "stand-in"
REQUEST_SECONDS = 120


class Client:
    def __init__(
        self, port: int, vocabulary: Vocabulary, model: StandIn, recipe: ScriptedServer
    ) -> None:
        self.model = model
        self._vocabulary = vocabulary
        self._recipe = recipe
        self.openai = connect(port)

    def request(self, case: Case, mode: str) -> Json:
        """The arguments of a chat request that the server will answer with the case's text."""
        steps = self._steps(case, mode)
        [end] = self._vocabulary.output(case.format, "", ())
        switches = {"chat_template_kwargs": self.model.template_arguments(case.thinking)}
        return {
            "model": MODEL_NAME,
            "messages": _conversation(case),
            "stream": MODES[mode] is not None,
            "max_tokens": sum(map(len, steps)) + (not case.truncated),
            **({"tools": list(map(_described, case.tools))} if case.tools else {}),
            "extra_body": {
                **({} if self._vocabulary.own else switches),
                self._recipe.script_field: write_script(steps),
                **({} if end == self._vocabulary.end_token else {"stop_token_ids": [end]}),
            },
        }

    def prompt_with_script(self, case: Case, mode: str) -> str:
        """A user's message that the server will answer with the case's text, on any endpoint."""
        return write_script_as_text(self._steps(case, mode))

    def _steps(self, case: Case, mode: str) -> list[list[int]]:
        split_markers = self._recipe.split_markers.get(case.format, ())
        tokens = self._vocabulary.output(case.format, case.text, split_markers)
        if case.truncated and case.text:
            tokens.pop()
        size = MODES[mode] or len(tokens)
        return [tokens[start : start + size] for start in range(0, len(tokens), size)]

    def send(self, request: Json) -> Reply:
        body = {**request, **request.get("extra_body", {})}
        body.pop("extra_body", None)
        headers = body.pop("extra_headers", {})
        return chat(self.openai, body, headers)[0]


def connect(port: int, seconds: float = REQUEST_SECONDS) -> openai.OpenAI:
    return openai.OpenAI(
        base_url=f"http://127.0.0.1:{port}/v1",
        api_key="unused",
        timeout=seconds,
        max_retries=0,
        http_client=openai.DefaultHttpxClient(trust_env=False),  # no proxy for loopback
    )


def chat(client: openai.OpenAI, body: Json, headers: dict[str, str]) -> tuple[Reply, list[Json]]:
    """Returns the reply, and the raw chunks (or the single response) that it came in."""

    def post() -> Any:
        """Uses plain dicts, as the client's typed chunks are as slow to build as to serve."""
        return client.post(
            "/chat/completions",
            body=body,
            options={"headers": headers},
            cast_to=object,
            stream=body["stream"],
            stream_cls=openai.Stream[object],
        )

    try:
        try:
            answer = post()
        except openai.APIConnectionError:  # another request's HTTP 500 closed this connection
            answer = post()
        chunks = list(answer) if body["stream"] else [answer]
        if odd := [chunk for chunk in chunks if "choices" not in chunk]:  # an error with status 200
            return Reply(error=f"No choices: {odd[0]}"), []
        return collect({"choices": chunk["choices"]} for chunk in chunks), chunks
    except Exception as error:  # a broken stream raises the HTTP library's own errors
        return Reply(error=f"{type(error).__name__}: {error}"), []


def collect(chunks: Iterable[Json]) -> Reply:
    """The first choice, as the OpenAI SDK would put it together."""
    choice = first_choice(accumulate(chunks, join_ids=True))
    message = choice.get("delta") or choice.get("message", {})
    calls = [
        ToolCall(call.get("id", ""), function.get("name", ""), function.get("arguments", ""))
        for call, function in tool_calls_of(message)
    ]
    reasoning = message.get("reasoning") or message.get("reasoning_content")
    return Reply(reasoning, message.get("content"), calls, choice.get("finish_reason"))


def _described(tool: Json) -> Json:
    """Some prompt encoders refuse a tool with no description, and then no parser would run."""
    function = tool.get("function") if isinstance(tool, dict) else None
    is_valid = isinstance(function, dict)
    return {**tool, "function": {"description": "", **tool["function"]}} if is_valid else tool


def _conversation(case: Case) -> list[Json]:
    """A user message, followed by one tool turn for each prior call."""
    messages: list[Json] = [{"role": "user", "content": "Go ahead."}]
    for number in range(case.prior_calls):
        function = {"name": "earlier", "arguments": "{}"}
        call = {"id": f"earlier{number}", "type": "function", "function": function}
        messages.append({"role": "assistant", "content": "", "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": "Done."})
    return messages
