"""Finds out which engine, model and format the upstream has, and notices when they change."""

import asyncio
import logging
import time
from dataclasses import dataclass
from typing import Any

from toolgraft._errors import UsageError
from toolgraft._registry import Format, installed
from toolgraft.adapter._metrics import start_counters
from toolgraft_tools.proxy.errors import Refusal, unreadable
from toolgraft_tools.proxy.history import History
from toolgraft_tools.proxy.model import Model
from toolgraft_tools.proxy.options import Options
from toolgraft_tools.proxy.raw_routes import Caller, RawRoutes, engines
from toolgraft_tools.proxy.request import Json
from toolgraft_tools.proxy.upstream import ClientCaller, Upstream

RECHECK_SECONDS = 10
logger = logging.getLogger("toolgraft")


@dataclass(frozen=True)
class Served:
    routes: RawRoutes
    format: Format
    history: History


class Discovery:
    """The proxy has no credentials, so this may have to wait for a client that has some."""

    def __init__(self, options: Options) -> None:
        self.announced = options.announced
        self._options, self._lock = options, asyncio.Lock()
        self._served: Served | None = None
        self._identity: tuple[Any, ...] = ()
        self._checked, self._wants_key = 0.0, False

    def forget(self) -> None:
        """An upstream that went away may come back as another release, or with no key."""
        self._served, self._wants_key = None, False

    async def served(self, caller: ClientCaller) -> Served:
        """Raises the upstream's refusal if it does not accept the client's key.

        That must be known first, as a key may not guard the tokenizer's routes.
        """
        known, is_due = self._served, time.monotonic() - self._checked > RECHECK_SECONDS
        if known and not (is_due or self._wants_key):
            return known
        self._checked = time.monotonic()
        seconds = self._options.timeout if known else None  # a busy server still serves chats
        if not self._wants_key and await _wants_key(caller.upstream, seconds):
            self._wants_key = True
        try:
            listing = await caller.get("/v1/models", seconds)
        except Refusal as refusal:
            if known is None or refusal.status == 401:
                raise
            return known  # a gateway may let this client chat, but not list models
        return await self._look(caller, _card(listing))

    async def _look(self, upstream: Caller, card: Json) -> Served:
        identity = tuple(map(card.get, ("id", "root", "owned_by", "max_model_len")))
        async with self._lock:
            if self._served is None or identity != self._identity:
                self._served = None
                self._served, self._identity = await self._identify(upstream, card), identity
            return self._served

    async def _identify(self, upstream: Caller, card: Json) -> Served:
        options = self._options
        routes = _engine(options.engine, card)(card)
        revealed = await routes.describe(upstream)
        model = Model(options.model, [card.get("root") or card["id"], card["id"]])
        name = options.format or await asyncio.to_thread(model.find_format, revealed)
        format = installed().format(name)
        warnings = await routes.prepare(upstream, format, model)
        source = "--format" if options.format else "--model" if options.model else "the model"
        found = (
            f"found {routes.title} at {options.upstream}, serving {card['id']!r}; "
            f"parsing as {name}, from {source}"
        )
        self.announce("; ".join([found, *warnings]), bool(warnings))
        start_counters([name])
        return Served(routes, format, History(routes, format))

    def announce(self, line: str, is_warning: bool) -> None:
        if line != self.announced:
            self.announced = line
            logger.log(logging.WARNING if is_warning else logging.INFO, "%s", line)


async def _wants_key(upstream: Upstream, seconds: float | None) -> bool:
    try:
        await ClientCaller(upstream, []).get("/v1/models", seconds)
    except Refusal as refusal:
        return refusal.status == 401
    return False


def _card(listing: Json) -> Json:
    """The base model's entry. The others are its aliases and LoRA adapters."""
    data = listing.get("data")
    cards = [each for each in data if isinstance(each, dict)] if isinstance(data, list) else []
    cards = [each for each in cards if isinstance(each.get("id"), str) and not each.get("parent")]
    if not cards:
        raise unreadable("no model on /v1/models")
    if len({str(each.get("root") or each["id"]) for each in cards}) > 1:
        raise UsageError("The upstream serves several models; run one proxy for each server.")
    return cards[0]


def _engine(given: str | None, card: Json) -> type[RawRoutes]:
    known = engines()
    for name, routes in known.items():
        if name == given or (given is None and card.get("owned_by") in routes.owners):
            return routes
    raise UsageError(
        f"The upstream is no known engine, as its model is owned by {card.get('owned_by')!r}; "
        f"give the engine's own address, or name it with --engine: {', '.join(sorted(known))}."
    )
