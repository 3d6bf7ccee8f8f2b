"""The table of the catalogue's models against the surveyed releases."""

import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, compress
from typing import Literal

from toolgraft._errors import UsageError
from toolgraft._registry import installed
from toolgraft.catalog import Engine, Release
from toolgraft_tools.identify import Identity, of_catalogue
from toolgraft_tools.matrix.score import Side
from toolgraft_tools.matrix.servings import State
from toolgraft_tools.matrix.verdicts import Verdict, on_frontend, releases, verdicts

CellState = State | Literal["not listed", "no parser", "cannot run"]


@dataclass(frozen=True, eq=False)
class Row:
    """Models of one family and architecture. Every release treats them the same way."""

    models: list[Identity]
    verdicts: list[Verdict]


def rows(words: Sequence[str], columns: Sequence[Release]) -> list[Row]:
    alike: dict[Hashable, list[Identity]] = {}
    for model in matching_models(words):
        alike.setdefault((model.family, model.architectures, model.reasons), []).append(model)
    wanted = {
        engine: [each in columns for each in releases(engine)]
        for engine in dict.fromkeys(release.engine for release in columns)
    }
    return [Row(models, _verdicts(models[0], wanted)) for models in alike.values()]


def with_frontends(found: Sequence[Row]) -> list[Row]:
    """Adds a column after each release whose other frontend was measured."""
    others = [[on_frontend(row.models[0], each) for each in row.verdicts] for row in found]
    is_shown = [any(x and x.is_measured for x in column) for column in zip(*others, strict=True)]

    def cells(row: Row, others: Sequence[Verdict | None]) -> Iterator[Verdict]:
        for own, other, shown in zip(row.verdicts, others, is_shown, strict=True):
            yield from (own, other) if other and shown else (own,)

    return [Row(row.models, [*cells(row, each)]) for row, each in zip(found, others, strict=True)]


def _verdicts(model: Identity, wanted: Mapping[Engine, list[bool]]) -> list[Verdict]:
    chosen = (compress(verdicts(model, engine), flags) for engine, flags in wanted.items())
    return list(chain.from_iterable(chosen))


def cell_state(verdict: Verdict, side: Side) -> CellState:
    if verdict.loads is False:
        return "not listed"
    found = verdict.serving(side)
    if found is None:
        return "no parser"
    return "cannot run" if verdict.problem and not found.score else found.state


def matching_models(words: Sequence[str]) -> list[Identity]:
    families = [family for family in installed().models.values() if family.models]
    families.sort(key=lambda family: family.models[0].id.casefold())
    models = [of_catalogue(family, model) for family in families for model in family.models]
    if not models:
        raise UsageError("No installed plugin lists any model; reinstall toolgraft.")
    for word in words:
        if not any(_matches(word, model) for model in models):
            raise _no_match(word, models)
    return [model for model in models if not words or any(_matches(x, model) for x in words)]


def _matches(word: str, model: Identity) -> bool:
    """A format or architecture must match exactly, as many are named after another model."""
    word, family = word.casefold(), model.family.name if model.family else ""
    is_exact = word == model.format or word in map(str.casefold, model.architectures)
    names = model.name.casefold(), family.casefold()
    return is_exact or any(word in x or (_squashed(word) or word) in _squashed(x) for x in names)


def _squashed(text: str) -> str:
    """Without separators, except between digits, as in the page's search."""
    return re.sub(r"(?<!\d)[-_.]|[-_.](?!\d)", "", text)


def _no_match(word: str, models: Sequence[Identity]) -> UsageError:
    from difflib import get_close_matches

    names = {model.format for model in models if model.format}
    for model in models:
        owner, _, name = model.name.casefold().rpartition("/")
        names |= {model.name.casefold(), owner, name, name.partition("-")[0]}
    close = get_close_matches(word.casefold(), sorted(names))
    advice = f"did you mean {' or '.join(close)}?" if close else "try `toolgraft which` on it."
    return UsageError(f"No model in the catalogue matches {word!r}; {advice}")
