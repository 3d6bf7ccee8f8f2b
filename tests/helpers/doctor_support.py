"""Loopback servers for the probe to talk to."""

import json
import threading
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support import SECTION, SECTION_END, kimi_call
from toolgraft.adapter._script import write_script


@contextmanager
def http_server(respond):
    """Yields a URL. `respond(handler, request)` gets the JSON of a POST, or None for a GET."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            respond(self, None)

        def do_POST(self):
            respond(self, json.loads(self.rfile.read(int(self.headers["Content-Length"]))))

        def answer(self, body, status=200, **headers):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name.replace("_", "-"), value)
            self.end_headers()
            self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.005,))
        thread.start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
            thread.join()


def as_kimi(request):
    """What Kimi K2.5 writes, after a prompt that has opened its reasoning."""
    messages = request["messages"]
    if not request.get("tools") or messages[-1]["role"] == "tool":
        return "That is easy.</think>Here is the answer."
    function = request["tools"][0]["function"]
    number = sum(len(message.get("tool_calls") or ()) for message in messages)
    arguments = json.dumps(dict.fromkeys(function["parameters"]["required"], "Paris"))
    call = kimi_call(f"functions.{function['name']}:{number}", arguments)
    return f"I need the tool.</think>{SECTION}{call}{SECTION_END}"


@contextmanager
def scripted_relay(port, vocabulary, script_field, model=as_kimi):
    """Yields a URL at which the scripted server on `port` answers as if it ran `model`.

    A scripted server takes its tokens from a field of each request. The relay adds that field,
    and changes nothing else. `script_field` is `release.engine.server.script_field`.
    """

    def respond(handler, request):
        if request is not None:
            tokens = [*vocabulary.encode(model(request)), vocabulary.end_token]
            request[script_field] = write_script([[token] for token in tokens])
        with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as server:
            body = request and json.dumps(request)
            server.request(
                handler.command, handler.path, body, {"Content-Type": "application/json"}
            )
            answer = server.getresponse()
            kind = answer.getheader("Content-Type", "")
            handler.answer(answer.read(), answer.status, Content_Type=kind)

    with http_server(respond) as url:
        yield url
