"""A small server with vLLM's routes, for the faults that a real engine cannot be made to have.

A token is a byte. A completion follows the request's `script`: each step is a text or a fault.
"""

import asyncio
import json
import threading
from collections import deque
from contextlib import contextmanager

from aiohttp import web

from toolgraft_tools.compat.launch import reserved_port
from toolgraft_tools.compat.proxied import running_proxy

DIE, STALL, END, FLOOD, ERROR, GARBAGE, WAIT = (
    {"fault": name} for name in ("die", "stall", "end", "flood", "error", "garbage", "wait")
)
FLOOD_BYTES = 2**28
CONTEXT = 10_000


class FakeUpstream:
    def __init__(self, port, key=None, model="Qwen/Qwen3-8B"):
        self.port, self.key, self.model = port, key, model
        self.guarded = ("/v1",)
        self.seen = deque(maxlen=200)
        """The latest requests: method, target, headers and body."""
        self.generating, self.flooded = 0, 0
        self.may_go_on = threading.Event()

    def last(self, path):
        return next(each for each in reversed(self.seen) if each[1].startswith(path))

    @contextmanager
    def running(self):
        app = web.Application(client_max_size=2**26)
        app.router.add_route("*", "/{path:.*}", self._handle)
        runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1)
        loop = asyncio.new_event_loop()
        loop.run_until_complete(runner.setup())
        loop.run_until_complete(web.TCPSite(runner, "127.0.0.1", self.port, backlog=512).start())
        thread = threading.Thread(target=loop.run_forever, daemon=True)
        thread.start()
        try:
            yield self
        finally:
            asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result(30)
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            loop.close()

    async def _handle(self, request):
        data = await request.read()
        self.seen.append((request.method, request.raw_path, request.headers, data))
        is_guarded = self.key and request.path.startswith(self.guarded)
        if is_guarded and request.headers.get("Authorization") != f"Bearer {self.key}":
            return web.json_response({"error": "Unauthorized"}, status=401)
        match request.path:
            case "/v1/models":
                card = {"id": "served", "root": self.model, "owned_by": "vllm"}
                return web.json_response({"data": [card | {"max_model_len": CONTEXT}]})
            case "/version":
                return web.json_response({"version": "0.35.0"})
            case "/tokenize":
                return _tokenize(json.loads(data))
            case "/detokenize":
                text = bytes(json.loads(data)["tokens"]).decode(errors="replace")
                return web.json_response({"prompt": text})
            case "/v1/completions":
                return await self._complete(request, json.loads(data))
            case "/metrics":
                return web.Response(text="engine_queue_length 3\n")
            case "/moved":
                raise web.HTTPTemporaryRedirect(f"http://127.0.0.1:{self.port}/there")
        headers = {"Set-Cookie": "session=first", "X-Path": request.path}
        return web.Response(body=data, status=418, headers=headers)

    async def _complete(self, request, body):
        if "response_format" in body and body.get("has_no_grammars"):
            return web.json_response({"error": "Unknown back end."}, status=400)
        if status := body.get("status"):
            return web.json_response({"error": "No."}, status=status, headers={"Retry-After": "7"})
        head = {"id": "cmpl-1", "object": "text_completion", "created": 1, "model": body["model"]}
        response, text = web.StreamResponse(headers={"Content-Type": "text/event-stream"}), ""

        def choice(text, reason=None):
            ending = {"finish_reason": reason, "stop_reason": reason and body.get("matched")}
            return head | {"choices": [{"index": 0, "text": text, **ending}]}

        async def send(value):
            await response.write(f"data: {json.dumps(value)}\n\n".encode())

        self.generating += 1
        try:
            if streams := body.get("stream"):
                await response.prepare(request)
            for step in body["script"]:
                if step == DIE:
                    request.transport.abort()
                if step in (STALL, DIE):
                    await asyncio.Event().wait()
                elif step == WAIT:
                    await asyncio.to_thread(self.may_go_on.wait, 30)
                elif step == END:
                    return response
                elif step == GARBAGE:
                    await response.write(b"data: {not JSON\n\n")
                elif step == ERROR:
                    await send({"error": {"message": "The engine is dead.", "code": 500}})
                    await response.write(b"data: [DONE]\n\n")
                    return response
                elif step == FLOOD:
                    for self.flooded in range(0, FLOOD_BYTES, 2**14):
                        await send(choice("word" * 2**12))
                elif streams:
                    await send(choice(step))
                    await asyncio.sleep(0)
                else:
                    text += step
            if not streams:
                return web.json_response(choice(text, body.get("reason", "stop")))
            await send(choice("", body.get("reason", "stop")))
            await response.write(b"data: [DONE]\n\n")
            return response
        finally:
            self.generating -= 1


def _tokenize(body):
    prompt = ""
    for message in body["messages"]:
        calls = message.get("tool_calls") or ()
        try:
            arguments = [json.loads(call["function"]["arguments"]) for call in calls]
        except ValueError:
            return web.json_response({"error": "The arguments are not JSON."}, status=400)
        prompt += f"[{message['role']}]{message.get('content') or ''}{arguments or ''}"
    if not body.get("continue_final_message"):
        prompt += "[assistant]" + "<think>" * body.get("chat_template_kwargs", {}).get("opens", 0)
    return web.json_response({"tokens": list(prompt.encode())})


class Proxy:
    def __init__(self, port, guard, log):
        self.port, self.guard, self.log = port, guard, log
        self.url = f"http://127.0.0.1:{port}"

    @property
    def pid(self):
        with open(f"/proc/{self.guard.pid}/task/{self.guard.pid}/children") as children:  # noqa: PTH123
            return int(children.read())

    @property
    def resident_mb(self):
        with open(f"/proc/{self.pid}/statm") as sizes:  # noqa: PTH123
            return int(sizes.read().split()[1]) / 256


@contextmanager
def proxy_to(upstream_port, folder, *arguments, **settings):
    with reserved_port() as port:
        log = folder / f"proxy-{port}.log"
        with running_proxy(upstream_port, port, arguments, settings, log) as guard:
            yield Proxy(port, guard, log)
