"""What plugins tell the host about models and engines."""

from toolgraft.catalog._engines import Engine, Release, ScriptedServer
from toolgraft.catalog._models import ModelFamily, ParserNames

__all__ = ["Engine", "ModelFamily", "ParserNames", "Release", "ScriptedServer"]
