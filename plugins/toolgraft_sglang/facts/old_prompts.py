"""Builds a prompt as SGLang's chat route does before 0.5.12, where no other route will."""

import re
from typing import Any

from packaging.version import Version

from toolgraft_tools.proxy import ChatRequest, ChatTemplate, Failure, Json

_TAKES_PARTS = re.compile(
    r"image|audio|video|vision|\bfor\s[^%]*?\sin\s+(?:message|msg|m)(?:\.content\b|\[.content.\])"
)
"""SGLang gives a list of text parts to such a template, and one string to any other."""
_MESSAGE_FIELDS = ("tool_call_id", "name", "reasoning_content", "tool_calls", "tools")


class OldPrompts:
    def __init__(self, template: ChatTemplate, version: Version, adds_bos: bool) -> None:
        """`adds_bos` is whether the raw route puts a token of its own before a text."""
        self._bos = template.special_tokens.get("bos_token", "") if adds_bos else ""
        self._template, self._version = template, version
        self._takes_parts = bool(_TAKES_PARTS.search(template.source))

    def render(self, request: ChatRequest) -> str:
        messages, begun = list(map(self._message, request.messages)), ""
        if messages[-1]["role"] == "assistant" and isinstance(messages[-1]["content"], str):
            text = messages.pop()["content"]
            if request.flag("continue_final_message"):
                begun = text
            else:
                messages.append({"role": "user", "content": text})
        offered = request.tools if request.wants_calls else []
        tools = [
            self._tool(tool)
            for tool in offered
            if request.named_tool in (None, tool["function"]["name"])
        ]
        variables = self._switches(request) | {"messages": messages, "documents": None}
        variables["add_generation_prompt"] = True
        bare = [tool["function"] for tool in tools]
        first, second = (bare, tools) if self._version < Version("0.5.9") else (tools, bare)
        try:
            prompt = self._template.render(variables | {"tools": first or None})
        except Failure:
            prompt = self._template.render(variables | {"tools": second or None})
        return prompt.removeprefix(self._bos) + begun

    def _switches(self, request: ChatRequest) -> Json:
        reasoning = request.body.get("reasoning")
        reasoning = reasoning if isinstance(reasoning, dict) else {}
        effort = reasoning.get("effort") or request.body.get("reasoning_effort")
        effort = effort or ("medium" if self._version < Version("0.5.10") else None)
        switches: Json = {"reasoning_effort": effort} if effort else {}
        if reasoning.get("enabled", reasoning.get("enable")):
            switches["thinking"] = True
        if effort == "none":
            switches |= {"thinking": False, "enable_thinking": False}
        return switches | request.switches

    def _message(self, given: Json) -> Json:
        role, content = given["role"].lower(), given.get("content") or ""
        if isinstance(content, list):
            parts = (part if isinstance(part, dict) else {"text": part} for part in content)
            texts = [str(part["text"]) for part in parts if "text" in part]
            content = (
                [{"type": "text", "text": text} for text in texts]
                if self._takes_parts
                else " ".join(texts)
            )
        fields = () if role == "user" else _MESSAGE_FIELDS
        message = {"role": role, "content": content}
        message |= {name: given[name] for name in fields if given.get(name) is not None}
        if "tool_calls" in message:
            message["tool_calls"] = list(map(self._call, message["tool_calls"]))
        return message

    def _call(self, given: Json) -> Json:
        function: Any = given.get("function")
        function = function if isinstance(function, dict) else {}
        arguments = function.get("arguments")
        if isinstance(arguments, str):
            arguments = self._template.arguments(arguments)
        call = {"id": given.get("id"), "index": given.get("index"), "type": "function"}
        return call | {"function": {"name": function.get("name"), "arguments": arguments}}

    def _tool(self, given: Json) -> Json:
        """Templates print a tool as JSON, so the order of its keys is part of the prompt."""
        function = {
            key: given["function"].get(key) for key in ("description", "name", "parameters")
        }
        function["strict"] = bool(given["function"].get("strict"))
        tool = {"type": given.get("type", "function"), "function": function}
        if self._version >= Version("0.5.11"):
            tool["defer_loading"] = given.get("defer_loading")
        return tool
