"""The structural tag of a request that forces a call or has strict tools."""

import json

from toolgraft.adapter import strict_tag
from toolgraft.grammar import Thinking
from toolgraft_tools.proxy.raw_routes import RawRoutes
from toolgraft_tools.proxy.request import ChatRequest, Json


def tag_for(
    request: ChatRequest, routes: RawRoutes, format: str, thinking: Thinking = "off"
) -> Json | None:
    """None if the request needs none, or can have none."""

    def build(thinking: Thinking) -> Json | None:
        parallel = request.flag("parallel_tool_calls", True)
        options: Json = {"thinking": thinking, "obstacle": routes.tag_obstacle, "checks": False}
        tag = strict_tag(format, request.tools, request.tool_choice, parallel, **options)
        return json.loads(tag) if tag else None

    tag = build(thinking)
    # We cannot learn whether this server starts a grammar before or after the reasoning.
    if tag and thinking == "open" and routes.may_delay_grammar and (later := build("off")):
        tag["format"] = {"type": "or", "elements": [tag["format"], later["format"]]}
    return tag
