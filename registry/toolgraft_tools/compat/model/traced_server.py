"""One of the two servers: sends it a request, and gathers all that can be seen of the answer."""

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
from toolgraft_tools.compat.model.tested_model import Subject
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
        """What the model wrote."""
        return self.trace.steps[-1].text if self.trace and self.trace.steps else ""

    @property
    def choice(self) -> int | None:
        return self.trace.steps[-1].choice if self.trace and self.trace.steps else None


class Side:
    def __init__(
        self, server: Running, subject: Subject, parsers: ParserNames, mailbox: Mailbox
    ) -> None:
        self.server, self.parsers = server, parsers
        self.client = connect(server.port, _REQUEST_SECONDS)
        self.refusal: str | None = None
        self._subject, self._mailbox, self._numbers = subject, mailbox, count()

    def take_up_model(self) -> None:
        """It started as a model that every release can load. Now it is told which it is."""
        self.server.wait_until_ready()
        wanted = {**asdict(self.parsers), **self._subject.identity}
        self.refusal = self.server.rebuild(wanted, self._subject.name)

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
        subject, order = self._subject, replace(order, name=str(next(self._numbers)))
        body = {
            "model": subject.served_name,
            "messages": prompt.messages,
            "temperature": 0,
            "max_tokens": _TOKENS_WITH_REASONING if subject.reasons else _TOKENS,
            "stream": stream,
            **({"stream_options": {"include_usage": True}} if stream else {}),
            **prompt.options,
        }
        if subject.family and subject.family.thinking_switch:
            is_on = subject.reasons and not prompt.without_thinking
            body["chat_template_kwargs"] = {subject.family.thinking_switch: is_on}
        self._mailbox.place(order)
        reply, chunks = chat(self.client, body, {})
        if reply.error and not self.server.answers():
            server = self.server
            raise ToolgraftError(f"{server.name} died at {prompt.id}; see why in {server.log}.")
        return reply, chunks, self._mailbox.trace(order)

    def _counters(self) -> Counter[str]:
        """An engine counts a request just after it has answered, so wait until they rest."""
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
    subject: Subject,
    label: str,
    parsers: ParserNames,
    patches: Sequence[str],
) -> Iterator[Side]:
    recipe = environment.server.on_tokenizer
    assert recipe is not None
    with TemporaryDirectory(prefix="toolgraft-") as mailbox:
        plan = Plan(
            label=f"{label}-{subject.served_name}",
            model_name=subject.served_name,
            write_model=subject.write_stand_in,
            parsers=parsers,
            with_toolgraft=label != "stock",
            with_tools=True,
            variables={**recipe.environment, MAILBOX_VARIABLE: mailbox},
            arguments=[
                *recipe.arguments(subject.folder),
                *[recipe.trust_argument] * subject.trust_remote_code,
            ],
            patches=patches,
        )
        with launch(environment, plan) as server:
            side = Side(server, subject, parsers, Mailbox(Path(mailbox)))
            with closing(side.client):
                yield side
