"""The catalogue's models by the surveyed releases."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Literal

from toolgraft._errors import UsageError
from toolgraft._registry import installed
from toolgraft.catalog import Release
from toolgraft.catalog._scores import Side
from toolgraft.support.identify import Identity, of_catalogue
from toolgraft.support.verdicts import Serving, State, Verdict, verdict

CellState = State | Literal["not listed", "no parser", "cannot run"]


@dataclass(frozen=True, eq=False)
class Row:
    """Models of one family and architecture, which every release treats alike."""

    models: list[Identity]
    verdicts: list[Verdict]


def rows(words: Sequence[str], releases: Sequence[Release]) -> list[Row]:
    alike: dict[Hashable, list[Identity]] = {}
    for model in _matching(words):
        alike.setdefault((model.family, model.architectures, model.reasons), []).append(model)
    return [
        Row(models, [verdict(models[0], release) for release in releases])
        for models in alike.values()
    ]


def serving(verdict: Verdict, side: Side) -> Serving | None:
    return verdict.stock if side == "stock" else verdict.toolgraft


def cell_state(verdict: Verdict, side: Side) -> CellState:
    if verdict.loads is False:
        return "not listed"
    found = serving(verdict, side)
    if found is None:
        return "no parser"
    return "cannot run" if verdict.problem and not found.outcome else found.state


def _matching(words: Sequence[str]) -> list[Identity]:
    """Those that have any of the words in their id, family, format or architecture."""
    families = sorted(installed().models.values(), key=lambda family: family.name.casefold())
    models = [of_catalogue(family, model) for family in families for model in family.models]
    if not models:
        raise UsageError("No installed plugin lists any model; reinstall toolgraft.")
    texts = ["\n".join(_terms(model)).casefold() for model in models]
    for word in words:
        if not any(word.casefold() in text for text in texts):
            raise _no_match(word, models)
    return [
        model
        for model, text in zip(models, texts, strict=True)
        if not words or any(word.casefold() in text for word in words)
    ]


def _terms(model: Identity) -> list[str]:
    family = model.family.name if model.family else ""
    return [model.name, family, model.format or "", *model.architectures]


def _no_match(word: str, models: Sequence[Identity]) -> UsageError:
    from difflib import get_close_matches

    names = {
        part.casefold()
        for model in models
        for term in _terms(model)[:3]
        for part in (term, *term.split("/"), *term.replace("-", " ").split()[:1])
    }
    close = get_close_matches(word.casefold(), sorted(names))
    advice = f"did you mean {' or '.join(close)}?" if close else "try `toolgraft which` on it."
    return UsageError(f"No model in the catalogue matches {word!r}; {advice}")
