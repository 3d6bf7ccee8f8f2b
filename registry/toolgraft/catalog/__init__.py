"""What plugins tell the host about models and engines."""

from toolgraft.catalog._engines import Engine, Release, ScriptedServer, TokenizerRun
from toolgraft.catalog._facts import Declared, Facts, Sources
from toolgraft.catalog._launcher import Bypass, Launcher, PluginLoader
from toolgraft.catalog._models import Model, ModelFamily, ParserNames
from toolgraft.catalog._tables import scan, table_keys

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
