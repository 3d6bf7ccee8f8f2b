"""Asks a scripted server for a case's text through the official client, and collects the reply."""

from collections.abc import Iterable
from typing import Any

import openai

from toolgraft._events import ToolCall
from toolgraft.adapter._script import write_script, write_script_as_text
from toolgraft_tools.compat.cases import Case
from toolgraft_tools.compat.judge import Reply
from toolgraft_tools.compat.standin import StandIn
from toolgraft_tools.compat.vocabulary import Vocabulary
from toolgraft_tools.matrix.score import MODES

MODEL_NAME = "stand-in"
REQUEST_SECONDS = 120


class Client:
    def __init__(
        self, port: int, vocabulary: Vocabulary, model: StandIn, script_field: str
    ) -> None:
        self.model = model
        self._vocabulary = vocabulary
        self._script_field = script_field
        self.openai = connect(port)

    def request(self, case: Case, mode: str) -> dict[str, Any]:
        """The arguments of a chat request that the server will answer with the case's text."""
        steps = self._steps(case, mode)
        return {
            "model": MODEL_NAME,
            "messages": _conversation(case),
            "stream": MODES[mode] is not None,
            "max_tokens": sum(map(len, steps)) + (not case.truncated),
            **({"tools": case.tools} if case.tools else {}),
            "extra_body": {
                "chat_template_kwargs": self.model.template_arguments(case.thinking),
                self._script_field: write_script(steps),
            },
        }

    def prompt_with_script(self, case: Case, mode: str) -> str:
        """A user's message that the server will answer with the case's text, on any endpoint."""
        return write_script_as_text(self._steps(case, mode))

    def _steps(self, case: Case, mode: str) -> list[list[int]]:
        tokens = self._vocabulary.encode(case.text)
        if not (case.truncated and tokens):
            tokens.append(self._vocabulary.end_token)
        size = MODES[mode] or len(tokens)
        return [tokens[start : start + size] for start in range(0, len(tokens), size)]

    def send(self, request: dict[str, Any]) -> Reply:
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


def chat(
    client: openai.OpenAI, body: dict[str, Any], headers: dict[str, str]
) -> tuple[Reply, list[dict[str, Any]]]:
    """The reply, and the chunks or the one response that it came in."""

    def post() -> Any:
        """As plain dicts: building the client's typed chunks costs as much as serving them."""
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
        return collect(choice for chunk in chunks for choice in chunk["choices"]), chunks
    except Exception as error:  # a broken stream raises the HTTP library's own errors
        return Reply(error=f"{type(error).__name__}: {error}"), []


def collect(choices: Iterable[dict[str, Any]]) -> Reply:
    """Add up one choice as clients do: by index, joining the pieces of each field."""
    reasoning = content = finish_reason = None
    calls: dict[int, ToolCall] = {}
    for choice in choices:
        streamed = "delta" in choice
        part = choice["delta" if streamed else "message"]
        if thought := part.get("reasoning") or part.get("reasoning_content"):
            reasoning = (reasoning or "") + thought
        if part.get("content") or not streamed:
            content = content + part["content"] if content else part.get("content")
        finish_reason = choice.get("finish_reason") or finish_reason
        for position, piece in enumerate(part.get("tool_calls") or ()):
            index = piece.get("index") if streamed else position
            call, function = calls.get(index, ToolCall("", "", "")), piece.get("function") or {}
            calls[index] = ToolCall(
                call.id + (piece.get("id") or ""),
                call.name + (function.get("name") or ""),
                call.arguments + (function.get("arguments") or ""),
            )
    return Reply(reasoning, content, list(calls.values()), finish_reason)


def _conversation(case: Case) -> list[dict[str, Any]]:
    """A question, and one tool turn for each prior call."""
    messages: list[dict[str, Any]] = [{"role": "user", "content": "Go ahead."}]
    for number in range(case.prior_calls):
        function = {"name": "earlier", "arguments": "{}"}
        call = {"id": f"earlier{number}", "type": "function", "function": function}
        messages.append({"role": "assistant", "content": "", "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": "Done."})
    return messages
