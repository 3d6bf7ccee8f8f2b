"""Servers for stand-in models. Each request contains the tokens that the server will generate."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

from toolgraft._patches.patch import Patch
from toolgraft.catalog import ParserNames
from toolgraft_tools.compat.client import MODEL_NAME, Client
from toolgraft_tools.compat.environment import Environment
from toolgraft_tools.compat.launch import Plan, Running, launch
from toolgraft_tools.compat.standin import StandIn
from toolgraft_tools.compat.vocabulary import Vocabulary

REPLAY_SETTINGS = {
    # A case gives a malformed call as text, which is also what outside suites expect.
    "TOOLGRAFT_INVALID_CALLS": "text",
    **{f"TOOLGRAFT_{name}": "" for name in ("HOLD", "HISTORY", "SHADOW", "CAPTURE")},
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
    python_path: Sequence[Path] = ()
    own_patches: Sequence[Patch] = ()
    """Additional patches that do not come from a plugin."""
    special_markers: bool = False
    """Whether markers are special tokens. This is harder, and a stock parser may not expect it."""


@dataclass
class Server(Running):
    client: Client
    serving: tuple[StandIn, ParserNames] | None
    """None with other settings, and after a refusal, which can leave the server partly switched."""

    def serve(self, model: StandIn, parsers: ParserNames, **settings: str) -> str | None:
        """Switches the model, parsers and settings. Returns the engine's reason if it refuses."""
        wanted = {**asdict(parsers), **model.identity, "chat_template": model.template}
        wanted["settings"] = REPLAY_SETTINGS | settings
        refusal = self.rebuild(wanted, model.format)
        self.client.model = model
        self.serving = (model, parsers) if refusal is None and not settings else None
        return refusal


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
    known = vocabulary.with_tokens(recipe.prompt_tokens)
    plan = Plan(
        label=setup.label,
        model_name=MODEL_NAME,
        write_model=lambda folder: setup.model.write(folder, known, setup.special_markers),
        parsers=setup.parsers,
        with_toolgraft=setup.with_toolgraft,
        variables={**recipe.environment, **REPLAY_SETTINGS, **setup.variables},
        arguments=setup.arguments,
        patches=setup.patches,
        own_patches=setup.own_patches,
        python_path=setup.python_path,
    )
    with launch(environment, plan) as started:
        client = Client(started.port, vocabulary, setup.model, recipe.script_field)
        with closing(client.openai):
            yield Server(**vars(started), client=client, serving=(setup.model, setup.parsers))
