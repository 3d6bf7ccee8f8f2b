"""A server of `compat --model`. It records everything observable about each request."""

import re
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, replace
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from toolgraft._errors import ToolgraftError
from toolgraft.catalog import ParserNames
from toolgraft_tools.compat.client import chat, connect
from toolgraft_tools.compat.environment import Environment
from toolgraft_tools.compat.judge import Reply
from toolgraft_tools.compat.launch import Plan, Running, launch
from toolgraft_tools.compat.model.prompts import Prompt
from toolgraft_tools.compat.model.tested_model import TestedModel
from toolgraft_tools.matrix.score import MODES
from toolgraft_tools.scripted._mailbox import MAILBOX_VARIABLE, Mailbox, Order, Trace

_REQUEST_SECONDS = 900
_TOKENS, _TOKENS_WITH_REASONING = 128, 1024
_COUNTER = re.compile(r"^(\w+:\w+_total(?:\{.*\})?) (\S+)$", re.MULTILINE)
_TIMED = re.compile("seconds|time|bytes|flops|http|iterations")


@dataclass(frozen=True)
class Exchange:
    reply: Reply
    chunks: list[dict[str, Any]]
    trace: Trace | None
    counters: dict[str, float]
    """What the request added to the engine's counters on `/metrics`."""

    @property
    def text(self) -> str:
        """The raw text that the model generated."""
        return self.trace.steps[-1].text if self.trace and self.trace.steps else ""

    @property
    def choice(self) -> int | None:
        return self.trace.steps[-1].choice if self.trace and self.trace.steps else None


class TracedServer:
    def __init__(
        self, server: Running, model: TestedModel, parsers: ParserNames, mailbox: Mailbox
    ) -> None:
        self.server, self.parsers = server, parsers
        self.client = connect(server.port, _REQUEST_SECONDS)
        self.refusal: str | None = None
        self._model, self._mailbox, self._numbers = model, mailbox, count()

    def load_model(self) -> None:
        """The server starts as a model that every release can load. This gives it the real type."""
        self.server.wait_until_ready()
        wanted = {**asdict(self.parsers), **self._model.identity}
        self.refusal = self.server.rebuild(wanted, self._model.name)

    def ask(self, prompt: Prompt, mode: str, order: Order) -> Exchange:
        before = self._counters()
        reply, chunks, trace = self._send(prompt, MODES[mode] is not None, order)
        added = self._counters() - before
        return Exchange(reply, chunks, trace, dict(added))

    def render(self, prompt: Prompt, quote_after: Sequence[int] | None = None) -> Trace | None:
        """How the engine renders these messages. None if it refuses them."""
        options = {"tools": prompt.options["tools"]} if "tools" in prompt.options else {}
        brief = replace(prompt, options=options | {"max_tokens": 1})
        return self._send(brief, False, Order("", ["."], quote_after=quote_after))[2]

    def _send(
        self, prompt: Prompt, stream: bool, order: Order
    ) -> tuple[Reply, list[dict[str, Any]], Trace | None]:
        model, order = self._model, replace(order, name=str(next(self._numbers)))
        body = {
            "model": model.served_name,
            "messages": prompt.messages,
            "temperature": 0,
            "max_tokens": _TOKENS_WITH_REASONING if model.reasons else _TOKENS,
            "stream": stream,
            **({"stream_options": {"include_usage": True}} if stream else {}),
            **prompt.options,
        }
        if model.family and model.family.thinking_switch:
            is_on = model.reasons and not prompt.without_thinking
            body["chat_template_kwargs"] = {model.family.thinking_switch: is_on}
        self._mailbox.place(order)
        reply, chunks = chat(self.client, body, {})
        if reply.error and not self.server.answers():
            server = self.server
            raise ToolgraftError(
                f"{server.name} crashed on {prompt.id}; for details, see {server.log}."
            )
        return reply, chunks, self._mailbox.trace(order)

    def _counters(self) -> Counter[str]:
        """An engine counts a request just after answering it, so wait until the counters settle."""
        last = None
        for _ in range(20):
            found = _COUNTER.findall(self.server.get("/metrics") or "")
            now = {name: float(value) for name, value in found if not _TIMED.search(name)}
            if now == last:
                break
            last = now
            time.sleep(0.02)
        return Counter(now)


@contextmanager
def started(
    environment: Environment,
    model: TestedModel,
    label: str,
    parsers: ParserNames,
    patches: Sequence[str],
) -> Iterator[TracedServer]:
    recipe = environment.server.on_tokenizer
    assert recipe is not None
    with TemporaryDirectory(prefix="toolgraft-") as mailbox:
        plan = Plan(
            label=f"{label}-{model.served_name}",
            model_name=model.served_name,
            write_model=model.write_stand_in,
            parsers=parsers,
            with_toolgraft=label != "stock",
            with_tools=True,
            variables={**recipe.environment, MAILBOX_VARIABLE: mailbox},
            arguments=[
                *recipe.arguments(model.folder),
                *[recipe.trust_argument] * model.trust_remote_code,
            ],
            patches=patches,
        )
        with launch(environment, plan) as server:
            side = TracedServer(server, model, parsers, Mailbox(Path(mailbox)))
            with closing(side.client):
                yield side
