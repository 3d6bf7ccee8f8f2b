"""The runtime's history fixes, with the probes rendered by the upstream."""

import asyncio
from collections.abc import Hashable

from toolgraft._registry import Format
from toolgraft.adapter import Graft, HistoryFixer, settings
from toolgraft_tools.proxy.errors import Failure, Refusal, is_about_the_request
from toolgraft_tools.proxy.raw_routes import Caller, RawRoutes
from toolgraft_tools.proxy.request import ChatRequest


class History:
    def __init__(self, routes: RawRoutes, format: Format) -> None:
        graft = Graft("tool", format.name, format.reasoning, format.tool_calls, (), ())
        self._routes, self._fixer, self._lock = routes, HistoryFixer([graft]), asyncio.Lock()

    async def fixed(self, upstream: Caller, request: ChatRequest) -> ChatRequest:
        """The same object, if its history needs no change."""
        if not settings().fixes_history:
            return request
        key = HistoryFixer.key(request.body.get("chat_template"), request.switches)
        if self._fixer.probes_for(key):
            async with self._lock:
                await self._learn(upstream, request, key)
        messages = self._fixer.fix(request.messages, key)
        return request if messages is None else request.with_messages(messages)

    async def _learn(self, upstream: Caller, request: ChatRequest, key: Hashable) -> None:
        # What is learned serves other clients too, so it must depend on nothing but the key.
        switches = {name: on for name, on in request.switches.items() if isinstance(on, bool)}
        fields = {"chat_template": request.body.get("chat_template")}
        fields |= {"chat_template_kwargs": switches, "model": self._routes.card["id"]}
        prompts: dict[str, str] = {}
        for name, messages in self._fixer.probes_for(key).items():
            try:
                prompt = await self._routes.render(
                    upstream, ChatRequest(fields | {"messages": messages})
                )
            except (Failure, Refusal) as error:
                if not is_about_the_request(error):
                    raise
                if not prompts:  # not even the plain one renders, so the request itself is at fault
                    return
            else:
                prompts[name] = await self._routes.text_of(upstream, prompt)
        self._fixer.learn(key, prompts)
