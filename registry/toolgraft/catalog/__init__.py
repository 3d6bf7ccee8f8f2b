"""What plugins tell the host about models and engines."""

from typing import TYPE_CHECKING

from toolgraft._lazy import on_first_use
from toolgraft.catalog._engines import Engine, Release, ScriptedServer, TokenizerRun
from toolgraft.catalog._facts import Declared, Facts, Sources
from toolgraft.catalog._launcher import Bypass, Launcher, PluginLoader
from toolgraft.catalog._models import Model, ModelFamily, ParserNames

if TYPE_CHECKING:
    from toolgraft_tools.source_tables import scan, table_keys
else:
    __getattr__, __dir__ = on_first_use(
        globals(), {"toolgraft_tools.source_tables": "scan table_keys"}
    )

__all__ = [
    "Bypass",
    "Declared",
    "Engine",
    "Facts",
    "Launcher",
    "Model",
    "ModelFamily",
    "ParserNames",
    "PluginLoader",
    "Release",
    "ScriptedServer",
    "Sources",
    "TokenizerRun",
    "scan",
    "table_keys",
]
