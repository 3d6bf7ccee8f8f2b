"""Inference engines, as their plugins describe them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Generic, TypeVar

from packaging.version import Version

from toolgraft.catalog._models import ParserNames

if TYPE_CHECKING:
    from toolgraft_tools.engine_facts import Facts

T = TypeVar("T")


class Lazy(Generic[T]):
    """An optional dataclass field. A value of the form `module:name` is imported when read."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __set__(self, instance: object, value: T | str | None) -> None:
        vars(instance)[self._name] = value

    def __get__(self, instance: object, owner: type | None = None) -> T | None:
        # `dataclass` reads the attribute on the class, to learn the field's default.
        value = None if instance is None else vars(instance)[self._name]
        return resolve_name(value) if isinstance(value, str) else value


@dataclass(frozen=True, kw_only=True)
class TokenizerRun:
    """How to run a server over a real tokenizer, with `toolgraft_tools.scripted` in its worker."""

    arguments: Callable[[Path], Sequence[str]]
    """More arguments, for the folder that holds the tokenizer and the chat template."""
    trust_argument: str
    """The argument that allows a tokenizer's own code to run."""
    environment: Mapping[str, str]
    """Environment variables for the server, in place of `ScriptedServer.environment`."""


@dataclass(frozen=True, kw_only=True)
class RealTokens:
    """The tokens of a model's own tokenizer that a stock parser depends on."""

    ids: Mapping[str, int | None]
    """Each token's text, and its id if the parser has that built in."""
    end: str | None = None
    """If the engine decodes the output with a vocabulary of its own, the token in `ids` that ends
    it. All other text is then sent as single bytes, with the ids that tiktoken gives them."""


@dataclass(frozen=True, kw_only=True)
class OwnTokenizer:
    """A tokenizer of a model's own kind, for a stock parser that rejects the usual stand-in.

    It builds the prompt itself, so requests have no `chat_template_kwargs`.
    """

    control_tokens: tuple[str, ...]
    """These take the first ids."""
    end: str
    """The control token that ends an output."""
    write: Callable[[Path, Sequence[bytes]], None]
    """Writes it to a model's folder, given the other tokens in order. The 256 bytes come first."""
    arguments: tuple[str, ...] = ()
    """The engine's flags for loading it."""


@dataclass(frozen=True, kw_only=True)
class ReleasedConstant:
    """A Python literal in an engine's release. It is read from the mirror, and no code is run."""

    release: str
    """As `ENGINE==VERSION`."""
    path: str
    """The file's path in the engine's repository."""
    name: str


@dataclass(frozen=True, kw_only=True)
class ScriptedServer:
    """How to run an engine's real server without a GPU, with its tokens read from a script."""

    arguments: Callable[[Path, int, ParserNames], Sequence[str]]
    """Python's arguments, for a model folder, a loopback port and the parsers."""
    oldest: str
    """The oldest release that can be run this way."""
    script_field: str
    """The field of a chat request that the engine passes on to its token generator."""
    environment: Mapping[str, str] = field(default_factory=dict)
    """Environment variables for the server."""
    entry_points: Mapping[str, str] = field(default_factory=dict)
    """The target that each entry-point group must have in the server."""
    prompt_tokens: tuple[str, ...] = ()
    """Special tokens that the engine's prompt encoders and parsers look up in the tokenizer."""
    split_markers: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """By format, the markers that a stock parser finds only if they are several tokens."""
    real_tokens: Mapping[str, RealTokens] = field(default_factory=dict)
    """By format. The stand-in tokenizer of a stock server gets these."""
    leave_out: tuple[str, ...] = ()
    """Glob patterns for the engine's requirements that serving over HTTP does not need."""
    add: tuple[str, ...] = ()
    """Requirements that would otherwise be installed only through one that is left out."""
    block: tuple[str, ...] = ()
    """Packages to keep out even where another package asks for them."""
    unjudged: Callable[[str, Version], str | None] = lambda format, version: None
    """Why a stand-in model cannot test a release's stock parser for a format, or None if it can."""
    as_decoded: Callable[[str, str, Version], str | None] = lambda format, text, version: text
    """A case's text as the model's own tokenizer would hand it to the stock parser, or None if
    that parser would need another tokenizer than the stand-in."""
    stand_in_errors: tuple[str, ...] = ()
    """Parts of the errors with which a stock parser rejects the stand-in tokenizer."""
    own_tokenizers: Mapping[str, OwnTokenizer] = field(default_factory=dict)
    """By format. After one of the `stand_in_errors`, stock is scored on a server with this."""
    tokenizer_configs: Mapping[str, Mapping[str, ReleasedConstant]] = field(default_factory=dict)
    """The same, for a parser that needs only these keys of the model's `tokenizer_config.json`."""
    on_tokenizer: TokenizerRun | None = None
    """Without it, `compat --model` cannot run the engine."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Engine:
    name: str
    """The name of its distribution, which is also the name of its Python package."""
    tested: tuple[str, ...]
    """Its pinned releases, oldest first."""
    source_prefix: str = ""
    """The folder of a checkout that holds the package, with a final slash."""
    oldest: str = "0"
    """The version at which a range with no lower bound starts."""
    compiled: tuple[str, ...] = ()
    """The folders of a checkout whose files are built into binaries, each with a final slash."""
    server: Lazy[ScriptedServer] = Lazy()
    """Without it, `compat` cannot run the engine. Give the object, or `"module:name"` to import it
    only when a tool asks for it."""
    facts: Lazy["Facts"] = Lazy()
    """Without it, `which`, `matrix` and `doctor` leave the engine out. It may be `"module:name"`
    too."""
    facts_folder: Path | None = None
    """The same as `facts.folder`. With it, a server can tell whether its release was measured
    without importing `facts`."""


@dataclass(frozen=True)
class Release:
    engine: Engine
    version: Version

    def __str__(self) -> str:
        return f"{self.engine.name}=={self.version}"
