"""How an engine's server is launched. It is all that `toolgraft doctor` knows about the flags."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from toolgraft.catalog import ParserNames


@dataclass(frozen=True, kw_only=True)
class Bypass:
    """A frontend that bypasses Python parsers, and the variable or flag that turns it on."""

    name: str
    variable: str | None = None
    flag: str | None = None
    since: str = "0"


@dataclass(frozen=True, kw_only=True)
class PluginLoader:
    """How the engine loads toolgraft's adapter."""

    group: str
    """The entry-point group."""
    name: str = "toolgraft"
    variable: str | None = None
    """If this variable is set, only the entry points in its comma-separated list are loaded."""
    is_lenient: bool = False
    """Whether that list may have spaces, and counts as unset when it is empty."""
    patch: str | None = None
    """A release that this patch applies to loads no plugins without it."""


@dataclass(frozen=True, kw_only=True)
class Launcher:
    command: Callable[[str, ParserNames], list[str]]
    """The words of a command that serves a model with these parsers, on any release."""
    programs: tuple[str, ...] = ()
    """A console script and its subcommand, such as `acme serve`. The model may come next."""
    modules: tuple[str, ...] = ()
    """What `python -m` runs, with its subcommand if it has one."""
    images: Mapping[str, str] = field(default_factory=dict)
    """Maps a pattern for each official image, whose tags are versions, to its entrypoint.

    The entrypoint is empty if it is not the server.
    """

    model_flags: tuple[str, ...] = ("--model",)
    served_name_flag: str = "--served-model-name"
    tool_flag: str = "--tool-call-parser"
    reasoning_flag: str = "--reasoning-parser"
    tool_switch: str | None = None
    """A flag that enables the tool parser. It is an error without a tool parser."""
    config_flag: str | None = None
    """The flag that names a YAML file of flags. Flags on the command line take precedence."""
    own_parser_flags: tuple[str, ...] = ()
    """Flags that load the operator's own parsers, whose names cannot be checked."""
    worker_flags: tuple[str, ...] = ()
    """Flags with which the process serves no clients."""
    worker_values: Mapping[str, str] = field(default_factory=dict)
    """A pattern for the values of each flag with which the process serves no chat clients.

    The value of a mapping in a config file is its scalars, joined by spaces.
    """
    rank_flag: str = "--node-rank"
    """The process's place in a group of machines, of which only number 0 serves clients."""
    template_flag: str = "--chat-template"
    removed_flags: tuple[str, ...] = ()
    """Removed parsing flags that old guides still show."""
    telltale_flags: tuple[str, ...] = ()
    """Common flags that no other engine has. They show which engine a config file is for."""
    synonyms: Mapping[str, str] = field(default_factory=dict)
    """The flag that each other spelling sets."""
    abbreviations: Mapping[str, str] = field(default_factory=dict)
    """The shortest prefix that the engine accepts for each flag."""
    takes_underscores: bool = False
    automatic_names: Mapping[str, str] = field(default_factory=dict)
    """Parser names that pick a parser from the model's files, and the first release of each."""
    platforms: tuple[str, ...] = ()
    """Patterns for the manifests of platforms that run this engine and add no parser flags."""
    platform_keys: Mapping[str, str] = field(default_factory=dict)
    """The flag that a platform sets from each key, which is in lower case without separators."""
    dynamo_formats: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """What NVIDIA Dynamo's tool parsers read, where no engine's parser of that name says so."""

    plugins: PluginLoader | None = None
    bypasses: tuple[Bypass, ...] = ()
    native_types: tuple[str, ...] = ()
    """Values of `model_type` that the engine parses itself, whichever parser is named."""
    native_tokenizers: tuple[str, ...] = ()
    """Formats with a `--tokenizer-mode` of the same name, which the model's files may also select.

    With one of these, as with a native type, tools are accepted without `tool_switch`.
    """
