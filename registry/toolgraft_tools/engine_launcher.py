"""How an engine's server is launched. `toolgraft doctor` reads launches by this alone."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from toolgraft.catalog import ParserNames


@dataclass(frozen=True, kw_only=True)
class Bypass:
    """A frontend that passes Python parsers by, and the variable or flag that turns it on."""

    name: str
    variable: str | None = None
    flag: str | None = None
    since: str = "0"


@dataclass(frozen=True, kw_only=True)
class PluginLoader:
    """How the engine comes to load toolgraft's adapter."""

    group: str
    """The entry-point group."""
    name: str = "toolgraft"
    variable: str | None = None
    """If it is set, only the entry points that it lists between commas are loaded."""
    is_lenient: bool = False
    """Whether that list may have spaces, and counts as unset when it is empty."""
    patch: str | None = None
    """Where this patch fits a release, nothing is loaded without it."""


@dataclass(frozen=True, kw_only=True)
class Launcher:
    command: Callable[[str, ParserNames], list[str]]
    """The words of a command that serves a model with these parsers, on any release."""
    programs: tuple[str, ...] = ()
    """A console script and its subcommand, such as `acme serve`. The model may come next."""
    modules: tuple[str, ...] = ()
    """What `python -m` runs, with its subcommand if it has one."""
    images: Mapping[str, str] = field(default_factory=dict)
    """A regular expression for each of the makers' images, whose tags are versions, and the
    entrypoint if that is the server."""

    model_flags: tuple[str, ...] = ("--model",)
    served_name_flag: str = "--served-model-name"
    tool_flag: str = "--tool-call-parser"
    reasoning_flag: str = "--reasoning-parser"
    tool_switch: str | None = None
    """A flag without which the tool parser is not used, and which needs one."""
    config_flag: str | None = None
    """It names a YAML file of flags, which those on the command line outrank."""
    own_parser_flags: tuple[str, ...] = ()
    """They load the operator's own parsers, whose names cannot be checked."""
    worker_flags: tuple[str, ...] = ()
    """With one of them, the process serves no client."""
    removed_flags: tuple[str, ...] = ()
    """Switches for parsing that old guides still show."""
    telltale_flags: tuple[str, ...] = ()
    """Common flags that no other engine has. They tell whose a config file is."""
    synonyms: Mapping[str, str] = field(default_factory=dict)
    """The flag that each other spelling sets."""
    abbreviations: Mapping[str, str] = field(default_factory=dict)
    """The shortest beginning of a flag that the engine takes for it."""
    takes_underscores: bool = False
    automatic_names: Mapping[str, str] = field(default_factory=dict)
    """Parser names that pick a parser from the model's files, and the first release of each."""

    plugins: PluginLoader | None = None
    bypasses: tuple[Bypass, ...] = ()
    native_types: tuple[str, ...] = ()
    """Values of `model_type` that the engine parses in its own way, whatever is named."""
