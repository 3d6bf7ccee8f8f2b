"""Looks up model names in the catalogue."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher, get_close_matches
from urllib.parse import urlsplit

from toolgraft._errors import UsageError
from toolgraft._registry import installed
from toolgraft.catalog import Model, ModelFamily
from toolgraft.catalog._models import find_family

_MAX_TYPO_DISTANCE = 2
"""How many characters may differ in a typo. This allows one changed or two swapped."""


def id_in_url(text: str) -> str:
    """Return the hub id in the URL of any of a model's pages. Other text is returned unchanged."""
    if not re.match(r"(?:https?|hf)://|(?:www\.)?(?:huggingface|hf)\.co/", text, re.IGNORECASE):
        return text
    try:
        url = urlsplit(text if "://" in text else f"//{text}")
    except ValueError:
        raise UsageError(f"{text} is not a valid URL; give the model's hub id.") from None
    parts = [part for part in url.path.split("/") if part]
    if url.scheme == "hf":
        parts.insert(0, url.netloc)
    if parts[:1] == ["models"]:
        del parts[0]
    if len(parts) < 2 or parts[0] in ("collections", "datasets", "spaces"):
        raise UsageError(f"{text} is not a model's page; give a hub id, as OWNER/NAME.")
    return "/".join(parts[:2])


def short_name(name: str) -> str:
    return name.replace("\\", "/").rstrip("/").rpartition("/")[2]


def look_up(name: str) -> tuple[ModelFamily, Model] | None:
    """Find a model by its hub id or short name, ignoring case. The first one listed wins."""
    return next(((family, row) for family, row in _rows() if name.lower() in _names(row)), None)


def family_of(name: str) -> ModelFamily | None:
    return find_family(name, installed().models.values())


def similar_ids(name: str) -> list[str]:
    """Return up to three catalogue ids that the user may have meant."""
    typed = _letters(short_name(name))
    ids = {_letters(short_name(row.id)): row.id for _, row in reversed([*_rows()])}
    begun = sorted((each for each in ids if len(typed) > 2 and each.startswith(typed)), key=len)
    close = get_close_matches(typed, ids, cutoff=0.75)
    return [ids[each] for each in dict.fromkeys([*begun, *close])][:3]


def is_typo(name: str, meant: str) -> bool:
    """Whether the name is a typo, as opposed to another size, version or variant of the model."""
    typed, meant = name.lower(), (meant if "/" in name else short_name(meant)).lower()
    if typed.startswith(meant) or re.findall("[0-9]", typed) != re.findall("[0-9]", meant):
        return False
    same = sum(block.size for block in SequenceMatcher(None, typed, meant).get_matching_blocks())
    return len(typed) + len(meant) - 2 * same <= _MAX_TYPO_DISTANCE


def _rows() -> Iterator[tuple[ModelFamily, Model]]:
    return ((family, row) for family in installed().models.values() for row in family.models)


def _names(row: Model) -> tuple[str, str]:
    return row.id.lower(), short_name(row.id).lower()


def _letters(name: str) -> str:
    return re.sub("[^a-z0-9]", "", name.lower())
