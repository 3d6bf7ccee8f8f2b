"""Decides which requests get a decoding grammar, and builds it. Without one, serving goes on."""

import json
import logging
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from toolgraft._api import structural_tag
from toolgraft._errors import NoGrammarError, UsageError
from toolgraft.adapter._settings import settings
from toolgraft.grammar import Thinking
from toolgraft.grammar._strict_tools import is_deeper_than

MAX_TAG_DEPTH = 80  # the newest engines refuse a deeper one
_ANY_KEYS = {"type": "object"}
_logged: set[str] = set()


def strict_tag(
    format: str,
    tools: Iterable[Mapping[str, Any]],
    tool_choice: object,
    parallel: bool = True,
    *,
    thinking: Thinking = "off",
    obstacle: str | None = None,
    checks: bool = True,
) -> str | None:
    """The JSON of a request's structural tag, or None if it needs none or can have none.

    `tools` and `tool_choice` are as in the request. An `obstacle` is why this server cannot apply
    a tag. With `checks`, xgrammar is imported to try the tag. Raises UsageError for a bad schema.
    """
    is_forced = tool_choice == "required" or (
        isinstance(tool_choice, Mapping) and tool_choice.get("type") == "function"
    )
    if not (is_forced or tool_choice in ("auto", None)):
        return None
    tools = list(tools)
    functions = [tool.get("function") or tool for tool in tools]
    strict = [is_forced or settings().strict or each.get("strict") is True for each in functions]
    if not any(strict):
        return None
    if any(tool.get("type", "function") != "function" for tool in tools):
        obstacle = "a grammar would block the tools that are not functions"
    schemas = [
        {
            "name": each.get("name"),
            "parameters": each.get("parameters") if is_on else _ANY_KEYS,
        }
        for each, is_on in zip(functions, strict, strict=True)
    ]
    if not obstacle:
        request = json.dumps([schemas, tool_choice or "auto", thinking, parallel], default=str)
        tag, obstacle = _tag(format, request, checks)
        if tag:
            return tag
    if (kind := re.sub(r"""['"].*['"]""", "", obstacle)) not in _logged:
        _logged.add(kind)
        logging.getLogger("toolgraft").warning(
            "toolgraft leaves strict and forced tool calls to the engine: %s. Logged once.",
            obstacle.rstrip("."),
        )
    return None


@lru_cache(32)  # an agent sends the same tools on every turn
def _tag(format: str, request: str, checks: bool) -> tuple[str, str]:
    """A tag, or else why there is none."""
    tools, tool_choice, *options = json.loads(request)
    try:
        tag = structural_tag(format, tools, tool_choice, *options)
    except NoGrammarError as reason:
        return "", str(reason)
    if is_deeper_than(MAX_TAG_DEPTH, tag):
        return "", f"the grammar would be nested more than {MAX_TAG_DEPTH} levels deep"
    text = json.dumps(tag, ensure_ascii=False, separators=(",", ":"))
    if not (checks and _error_in(text)):
        return text, ""
    for tool in tools if isinstance(tool_choice, str) else [tool_choice]:
        alone = structural_tag(format, tools, tool, "off")
        if error := _error_in(json.dumps(alone, ensure_ascii=False)):
            name = (tool.get("function") or tool)["name"]
            raise UsageError(f"The schema of the tool {name!r} cannot be compiled: {error}.")
    return "", "this release's xgrammar cannot compile the grammar"


def _error_in(tag: str) -> str:
    from xgrammar import Grammar

    try:
        Grammar.from_structural_tag(tag)
    except Exception as error:
        # Without xgrammar's time and source line.
        return re.sub(r"\[[\d:]+\] \S+:\d+: ", "", str(error)).strip().rstrip(".")[:200]
    return ""
