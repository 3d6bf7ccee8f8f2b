"""The tool call parser and reasoning parser names for a model: toolgraft's, and the engine's."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from packaging.version import Version

from toolgraft._patches.patch import final_release
from toolgraft._registry import installed
from toolgraft.adapter import PREFIX
from toolgraft.catalog import Declared, Engine, ModelFamily, ParserNames
from toolgraft.catalog._models import Role
from toolgraft_tools.identify.identity import family_reasons


@cache
def grafted_names(format: str, reasons: bool = True) -> ParserNames:
    """A model that does not reason gets no reasoning parser, unless its format has no other."""
    detectors = installed().format(format)
    needs_reasoning = detectors.reasoning and (reasons or not detectors.tool_calls)
    return ParserNames(
        tool=PREFIX + format if detectors.tool_calls else None,
        reasoning=PREFIX + format if needs_reasoning else None,
    )


class StockChoices(NamedTuple):
    """The names that work for each flag, best first."""

    tools: tuple[str, ...]
    reasonings: tuple[str, ...]
    has_calls: bool
    is_borrowed: bool
    """Whether the engine documents these names only for another family of the format."""
    earlier: tuple[str, ParserNames] | None = None

    def at(self, version: Version) -> "StockChoices":
        """With the names that this release needs in front."""
        if self.earlier is None or final_release(version) >= Version(self.earlier[0]):
            return self
        names = self.earlier[1]
        return self._replace(
            tools=tuple(filter(None, (names.tool, *self.tools))),
            reasonings=tuple(filter(None, (names.reasoning, *self.reasonings))),
        )

    def on(self, declared: Declared | None) -> ParserNames | None:
        """None if the release cannot parse the tool calls. A reasoning parser is optional."""
        tool = _first(self.tools, declared.tool_parsers if declared else None)
        reasoning = _first(self.reasonings, declared.reasoning_parsers if declared else None)
        can_serve = tool if self.has_calls else reasoning
        return ParserNames(tool=tool, reasoning=reasoning) if can_serve else None

    def combinations(self) -> Iterator[ParserNames]:
        """For a server whose names are not known. The first that it accepts is that of `on`."""
        for tool in self.tools if self.has_calls else [None]:
            for reasoning in [*self.reasonings, None] if tool else self.reasonings:
                yield ParserNames(tool=tool, reasoning=reasoning)


@cache
def stock_choices(
    engine: Engine, format: str, family: ModelFamily | None, reasons: bool
) -> StockChoices:
    """The family's own names or, if it has none, those of the format's most typical family."""
    typical = max(
        (each for each in installed().families(format) if _has_parsers(each, engine)),
        key=lambda each: (family_reasons(each) == reasons, each.thinking_switch is not None),
        default=None,
    )
    is_known = family is not None and family.format == format and engine.name in family.builtin
    own = family if is_known else typical
    parses_reasoning = reasons and not (own and engine.name in own.tool_parser_only)
    lender = typical if own and _has_parsers(own, engine) else None
    return StockChoices(
        tools=_names(own, engine, "tool") or _names(lender, engine, "tool"),
        reasonings=_names(own, engine, "reasoning") if parses_reasoning else (),
        has_calls=format in installed().tool_calls,
        is_borrowed=not is_known,
        earlier=own.earlier.get(engine.name) if own else None,
    )


def _has_parsers(family: ModelFamily, engine: Engine) -> bool:
    return family.builtin.get(engine.name, ParserNames()) != ParserNames()


def _names(family: ModelFamily | None, engine: Engine, role: Role) -> tuple[str, ...]:
    tables = (family.builtin, family.aliases) if family else ()
    return tuple(name for each in tables if (name := getattr(each.get(engine.name), role, None)))


def _first(names: tuple[str, ...], declared: frozenset[str] | None) -> str | None:
    for name in names:
        if declared is None or name in declared:
            return name
    return None
