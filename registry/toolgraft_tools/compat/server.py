"""Servers for stand-in models. Each request contains the tokens that the server will generate."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext
from copy import copy
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from toolgraft._patches.patch import Patch
from toolgraft.catalog import OwnTokenizer, ParserNames, RealTokens
from toolgraft_tools.compat.client import MODEL_NAME, Client, connect
from toolgraft_tools.compat.environment import Environment
from toolgraft_tools.compat.launch import Plan, Running, launch, reserved_port
from toolgraft_tools.compat.proxied import running_proxy
from toolgraft_tools.compat.standin import StandIn
from toolgraft_tools.compat.vocabulary import Vocabulary
from toolgraft_tools.engine_facts import Frontend
from toolgraft_tools.identify.model_files import TEMPLATE

REPLAY_SETTINGS = {
    # A case gives a malformed call as text, which is also what outside suites expect.
    "TOOLGRAFT_INVALID_CALLS": "text",
    **{f"TOOLGRAFT_{name}": "" for name in ("HOLD", "HISTORY", "SHADOW", "CAPTURE", "STRICT")},
}


@dataclass(frozen=True)
class Setup:
    """How a server differs from the stock one."""

    label: str
    model: StandIn
    parsers: ParserNames
    with_toolgraft: bool = False
    patches: Sequence[str] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    arguments: Sequence[str] = ()
    """Additional command-line flags for the engine."""
    without: Sequence[str] = ()
    """Usual flags to leave out, each with its value."""
    python_path: Sequence[Path] = ()
    own_patches: Sequence[Patch] = ()
    """Additional patches that do not come from a plugin."""
    special_markers: bool = False
    """Whether markers are special tokens. This is harder, and a stock parser may not expect it."""
    real_tokens: Mapping[str, RealTokens] = field(default_factory=dict)
    """By format, what its tokenizer must have in common with the real one."""
    own_tokenizer: OwnTokenizer | None = None
    """In place of the usual tokenizer and the chat template."""
    tokenizer_config: Mapping[str, Any] = field(default_factory=dict)
    """More keys for the usual tokenizer's `tokenizer_config.json`."""
    proxied: bool = False
    """Whether clients reach it through `toolgraft proxy`."""
    frontend: Frontend | None = None
    """Another frontend to serve with. It has no parsers, and does not answer, until `serve`."""


@dataclass
class Server(Running):
    client: Client
    serving: tuple[StandIn, ParserNames] | None
    """None with other settings, and after a refusal, which can leave the server partly switched."""
    setup: Setup

    @property
    def is_as_surveyed(self) -> bool:
        """False if a patch or another frontend may give it parsers that its release lacks."""
        return not (self.setup.own_patches or self.frontend)

    def serve(self, model: StandIn, parsers: ParserNames, **settings: str) -> str | None:
        """Switches the model, parsers and settings. Returns the engine's reason if it refuses."""
        wanted = {**asdict(parsers), **model.identity, "settings": REPLAY_SETTINGS | settings}
        if self.setup.own_tokenizer is None:
            wanted["chat_template"] = model.template
        refusal = self.rebuild(wanted, model.format)
        self.client.model = model
        self.serving = (model, parsers) if refusal is None and not settings else None
        return refusal


@dataclass
class ProxiedServer(Server):
    """A server with no parsers. Its client talks to a proxy, which starts anew for each model."""

    proxy_port: int
    proxy: ExitStack

    def serve(self, model: StandIn, parsers: ParserNames, **settings: str) -> str | None:
        if model.format in self.environment.server.real_tokens:
            model = replace(model, family=None)  # as that family, it would need its real tokenizer
        if refusal := super().serve(model, ParserNames()):
            return refusal
        self.start_proxy(model, **settings)
        return None

    def start_proxy(self, model: StandIn, **settings: str) -> None:
        self.proxy.close()
        folder = self.proxy.enter_context(TemporaryDirectory(prefix="toolgraft-"))
        Path(folder, TEMPLATE).write_text(model.template, "utf-8")
        arguments = "--format", model.format, "--model", folder
        self.proxy.enter_context(
            running_proxy(
                self.port, self.proxy_port, arguments, REPLAY_SETTINGS | settings, self.log
            )
        )


@contextmanager
def serving(
    environment: Environment, vocabulary: Vocabulary, *setups: Setup
) -> Iterator[list[Server]]:
    """A server for each setup, all started at once."""
    with ExitStack() as stack:
        servers = [stack.enter_context(_launch(environment, vocabulary, setup)) for setup in setups]
        for server in servers:
            server.wait_until_ready()
        yield servers


@contextmanager
def _launch(environment: Environment, vocabulary: Vocabulary, setup: Setup) -> Iterator[Server]:
    recipe = environment.server
    if setup.real_tokens:
        vocabulary = vocabulary.with_real_tokens(setup.real_tokens)
    if setup.frontend:  # it decodes every model with the tokenizer
        vocabulary = vocabulary.with_engine_tokens()
    if own := setup.own_tokenizer:
        vocabulary = vocabulary.in_tokenizer(own)
    known = vocabulary if own else vocabulary.with_tokens(recipe.prompt_tokens)
    plan = Plan(
        label=setup.label,
        model_name=MODEL_NAME,
        write_model=lambda folder: setup.model.write(
            folder, known, setup.special_markers, **setup.tokenizer_config
        ),
        parsers=setup.parsers,
        with_toolgraft=setup.with_toolgraft,
        variables={**recipe.environment, **REPLAY_SETTINGS, **setup.variables},
        arguments=[*setup.arguments, *(own.arguments if own else ())],
        without=setup.without,
        patches=setup.patches,
        own_patches=setup.own_patches,
        python_path=setup.python_path,
        frontend=setup.frontend,
    )
    with launch(environment, plan) as started:
        client = Client(started.port, vocabulary, setup.model, recipe)
        serves = setup.model, setup.parsers
        server = Server(**vars(started), client=client, serving=serves, setup=setup)
        with closing(client.openai), proxied(server) if setup.proxied else nullcontext() as other:
            yield other or server


@contextmanager
def proxied(server: Server) -> Iterator[ProxiedServer]:
    """The same server, as seen through a proxy. `serve` starts that."""
    with reserved_port() as port, ExitStack() as proxy:
        client = copy(server.client)
        with connect(port) as client.openai:
            fields = vars(replace(server, client=client))
            yield ProxiedServer(**fields, proxy_port=port, proxy=proxy)
