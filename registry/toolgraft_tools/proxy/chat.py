"""Serves one chat request: fix its history, render it, complete it, and parse the completion."""

import asyncio
from collections.abc import Awaitable

from toolgraft.adapter import thinking_from_prompt
from toolgraft.grammar import Thinking
from toolgraft_tools.proxy.choice import JSON_TYPES, Reading
from toolgraft_tools.proxy.discovery import Discovery, Served
from toolgraft_tools.proxy.errors import Failure, Refusal, is_about_the_request
from toolgraft_tools.proxy.exchange import JSON_TYPE, Exchange
from toolgraft_tools.proxy.grammar import tag_for
from toolgraft_tools.proxy.metrics import counter
from toolgraft_tools.proxy.raw_routes import Prompt
from toolgraft_tools.proxy.relay import relay
from toolgraft_tools.proxy.reply import StreamedReply, whole_reply
from toolgraft_tools.proxy.request import ChatRequest, Json
from toolgraft_tools.proxy.upstream import ClientCaller, Response, Upstream, encode, end_to_end

_TAIL = 32
"""Enough tokens, or characters, to hold a tag at the end of a prompt."""
_MOST_STOP_TOKENS = 16


async def serve_chat(exchange: Exchange, upstream: Upstream, discovery: Discovery) -> None:
    if (request := ChatRequest.read(exchange.body)) is None:
        counter("unparsed", "malformed").inc()
        await relay(exchange, upstream, exchange.body)
    else:
        caller = ClientCaller(upstream, exchange.headers)
        await _Chat(exchange, caller, await discovery.served(caller), request).serve()


class _Chat:
    def __init__(
        self, exchange: Exchange, caller: ClientCaller, served: Served, request: ChatRequest
    ) -> None:
        self._exchange, self._caller, self._as_sent = exchange, caller, request
        self._routes, self._format, self._history = served.routes, served.format, served.history

    async def serve(self) -> None:
        request = await self._history.fixed(self._caller, self._as_sent)
        has_tag = self._takes_tag(request)
        if reason := self._what_cannot_be_carried(request, has_tag):
            await self._leave_to_upstream(request, reason)
            return
        prompt = await self._render(request)
        completion = await self._routes.completion(self._caller, request, prompt)
        # Most requests need this only to parse, so it does not delay their completion.
        reading = asyncio.ensure_future(self._reading(request, prompt))
        try:
            if has_tag:
                await self._complete_under_tag(completion, reading)
            elif self._has_own_grammar(request) and (await reading).thinking != "off":
                await self._leave_to_upstream(request, "constraint")
            else:
                await self._complete(completion, reading)
        finally:
            reading.cancel()
            await asyncio.gather(reading, return_exceptions=True)

    def _takes_tag(self, request: ChatRequest) -> bool:
        """A client's own grammar comes first, except that a forced call replaces a JSON answer."""
        is_free = request.response_type == "text" or request.is_forced
        if not (request.wants_calls and is_free) or self._has_own_grammar(request):
            return False
        return tag_for(request, self._routes, self._format.name) is not None

    def _what_cannot_be_carried(self, request: ChatRequest, has_tag: bool) -> str | None:
        if request.has_media:
            return "media"
        given = ((request.body.get(name), usual) for name, usual in self._routes.chat_only.items())
        if request.flag("echo") or any(value not in (None, usual) for value, usual in given):
            return "option"
        return "forced" if request.is_forced and not has_tag else None

    def _has_own_grammar(self, request: ChatRequest) -> bool:
        """Only a chat route knows to apply a client's grammar after the reasoning.

        With tools it may have no parser at all, so JSON stays with us: its start is recognizable.
        """
        if any(request.body.get(name) for name in self._routes.constraints):
            return True
        if request.response_type in JSON_TYPES:
            return not request.wants_calls
        return bool(request.response_type != "text")

    async def _complete_under_tag(self, completion: Json, reading: Awaitable[Reading]) -> None:
        request, thinking = (await reading).request, (await reading).thinking
        tag = tag_for(request, self._routes, self._format.name, thinking)
        try:
            await self._complete(completion | {"response_format": tag}, reading)
        except Refusal as refusal:
            if request.is_forced or self._exchange.has_started or not is_about_the_request(refusal):
                raise
            # Clients mark tools as strict by default, and a stock server would answer them.
            counter("refused_grammars").inc()
            await self._complete(completion, reading)

    async def _leave_to_upstream(self, request: ChatRequest, reason: str) -> None:
        counter("unparsed", reason).inc()
        body = self._exchange.body if request is self._as_sent else encode(request.body)
        await relay(self._exchange, self._caller.upstream, body)

    async def _render(self, request: ChatRequest) -> Prompt:
        try:
            return await self._routes.render(self._caller, request)
        except (Failure, Refusal) as error:
            if request is self._as_sent or not is_about_the_request(error):
                raise
            # A request that the upstream would serve must never fail because of a fix.
            try:
                return await self._routes.render(self._caller, self._as_sent)
            except (Failure, Refusal):
                raise error from None

    async def _reading(self, request: ChatRequest, prompt: Prompt) -> Reading:
        thinking = await self._thinking(request, prompt)
        ids = (request.body.get("stop_token_ids") or [])[:_MOST_STOP_TOKENS]
        stops = {n: await self._routes.decode(self._caller, [n]) for n in ids if type(n) is int}
        return Reading(request, self._routes, self._format, thinking, stops)

    async def _thinking(self, request: ChatRequest, prompt: Prompt) -> Thinking:
        if (detector := self._format.reasoning) is None:
            return "off"
        last = request.messages[-1]
        begun = _text(last) if last["role"] == "assistant" else ""
        # A token has at least one byte, so this many cover a message that is being continued.
        size = _TAIL + len(begun.encode(errors="replace"))
        tail = await self._routes.text_of(self._caller, prompt[-size:])
        thinking = detector.thinking_after(tail)
        if thinking != "auto" or not (begun and tail.rstrip().endswith(begun)):
            return thinking
        if (thinking := thinking_from_prompt(detector, None, begun, continued=True)) != "auto":
            return thinking
        return detector.thinking_after(tail.rpartition(begun)[0])

    async def _complete(self, completion: Json, reading: Awaitable[Reading]) -> None:
        exchange = self._exchange
        headers = end_to_end(exchange.headers, "accept-encoding")
        async with self._caller.upstream.open(
            "POST", f"/v1/completions{exchange.query}", headers, encode(completion), may_repeat=True
        ) as response:
            await response.check()
            headers = response.headers("content-length", "content-type")
            if self._as_sent.streams:
                reply = StreamedReply(await reading)
                kind = "content-type", "text/event-stream; charset=utf-8"
                await exchange.start(200, [*headers, kind])
                await self._stream(response, reply)
            else:
                raw = await response.json()
        if self._as_sent.streams:
            await exchange.end(reply.finish())
        else:
            await exchange.respond(
                200, [*headers, JSON_TYPE], encode(whole_reply(await reading, raw))
            )

    async def _stream(self, response: Response, reply: StreamedReply) -> None:
        self._exchange.takes_error_event = True
        write = self._exchange.write
        while piece := await response.next_piece():
            if data := reply.feed(piece):
                await write(data)
            if reply.error:
                raise reply.error


def _text(message: Json) -> str:
    """The last text of a message, as a template would end with it."""
    content = message.get("content") or ""
    last = content[-1] if isinstance(content, list) else content
    return str(last.get("text", "") if isinstance(last, dict) else last).strip()
