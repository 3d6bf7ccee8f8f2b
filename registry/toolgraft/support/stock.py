"""Which of an engine's own parsers a model takes on a release."""

from functools import cache

from toolgraft._registry import installed
from toolgraft.catalog import Declared, Engine, ModelFamily, ParserNames
from toolgraft.catalog._models import Role
from toolgraft.support.identify.identity import family_reasons


def stock_names(
    engine: Engine,
    format: str,
    family: ModelFamily | None,
    reasons: bool,
    declared: Declared | None,
) -> ParserNames | None:
    """None if the release cannot parse its calls. With no survey, the newest names.

    A missing reasoning parser is left out, since a server works without one.
    """
    tools, reasonings = _candidates(engine, format, family, reasons)
    tool = _first(tools, declared and declared.tool_parsers)
    reasoning = _first(reasonings, declared and declared.reasoning_parsers)
    needed = tool if format in installed().tool_calls else reasoning
    return ParserNames(tool=tool, reasoning=reasoning) if needed else None


def _first(names: list[str], declared: frozenset[str] | None) -> str | None:
    return next((name for name in names if declared is None or name in declared), None)


@cache
def _candidates(
    engine: Engine, format: str, family: ModelFamily | None, reasons: bool
) -> tuple[list[str], list[str]]:
    """The family's own names. Where it has none, those of the format's most typical family."""
    typical = max(
        (each for each in installed().families(format) if engine.name in each.builtin),
        key=lambda each: (family_reasons(each) == reasons, each.thinking_switch is not None),
        default=None,
    )
    is_known = family is not None and family.format == format and engine.name in family.builtin
    own = family if is_known else typical
    tools = _names(own, engine, "tool") or _names(typical, engine, "tool")
    return tools, _names(own, engine, "reasoning") if reasons else []


def _names(family: ModelFamily | None, engine: Engine, role: Role) -> list[str]:
    tables = (family.builtin, family.aliases) if family else ()
    return [name for table in tables if (name := getattr(table.get(engine.name), role, None))]
