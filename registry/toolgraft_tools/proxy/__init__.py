"""`toolgraft proxy`: chat completions over an engine's raw routes, parsed by the runtime.

server.py starts uvicorn, and app.py routes each request. For a chat request, chat.py has the
upstream render the prompt and generate a raw completion. choice.py parses each choice of it, and
reply.py writes them as a chat completion. Anything else goes through relay.py.

An engine's plugin subclasses `RawRoutes`, and names the class in the entry-point group
`toolgraft.proxy`. It needs only the names below, which import no server and no HTTP client.
"""

from toolgraft._registry import Format
from toolgraft_tools.proxy.errors import Failure, Refusal
from toolgraft_tools.proxy.model import ChatTemplate, Model
from toolgraft_tools.proxy.raw_routes import Caller, Json, Prompt, RawRoutes
from toolgraft_tools.proxy.request import ChatRequest

__all__ = [
    "Caller",
    "ChatRequest",
    "ChatTemplate",
    "Failure",
    "Format",
    "Json",
    "Model",
    "Prompt",
    "RawRoutes",
    "Refusal",
]
