"""What plugins declare about models and engines."""

from typing import TYPE_CHECKING

from toolgraft._lazy import on_first_use
from toolgraft.catalog._engines import (
    Engine,
    OwnTokenizer,
    RealTokens,
    Release,
    ReleasedConstant,
    ScriptedServer,
    TokenizerRun,
)
from toolgraft.catalog._models import Model, ModelFamily, ParserNames, Scenarios

# Only the tools use these, so a server never loads them.
if TYPE_CHECKING:
    from toolgraft_tools.engine_facts import Declared, Facts, Frontend, Sources
    from toolgraft_tools.engine_launcher import Bypass, Launcher, PluginLoader
    from toolgraft_tools.source_tables import scan, table_keys
else:
    __getattr__, __dir__ = on_first_use(
        globals(),
        {
            "toolgraft_tools.engine_facts": "Declared Facts Frontend Sources",
            "toolgraft_tools.engine_launcher": "Bypass Launcher PluginLoader",
            "toolgraft_tools.source_tables": "scan table_keys",
        },
    )

__all__ = [
    "Bypass",
    "Declared",
    "Engine",
    "Facts",
    "Frontend",
    "Launcher",
    "Model",
    "ModelFamily",
    "OwnTokenizer",
    "ParserNames",
    "PluginLoader",
    "RealTokens",
    "Release",
    "ReleasedConstant",
    "Scenarios",
    "ScriptedServer",
    "Sources",
    "TokenizerRun",
    "scan",
    "table_keys",
]
