"""Resolves a model name or path. Only a model outside the catalogue needs any files to be read."""

import os
import re
from dataclasses import replace
from pathlib import Path

from toolgraft._errors import UsageError
from toolgraft._registry import installed
from toolgraft_tools.identify import model_files
from toolgraft_tools.identify.identity import Identity, family_reasons, of_catalogue
from toolgraft_tools.identify.model_names import (
    family_of,
    id_in_url,
    is_typo,
    look_up,
    short_name,
    similar_ids,
)

MAX_NAME = 1024
_PART = r"\w(?:[\w.-]{0,94}\w)?"
HUB_ID = re.compile(rf"(?!.*(?:--|\.\.|\.git$)){_PART}/{_PART}", re.ASCII)
_IN_CACHE = re.compile(r"models--(?:[^/]+?--)?([^/]+)/snapshots/[^/]+$")
_FILES = f"{model_files.CONFIG}, {model_files.TOKENIZER} or chat template"
_HOW_TO_NAME = "give a hub id as OWNER/NAME, or the model's folder"


def identify(model: str, *, online: bool = True) -> Identity:
    """Identify a hub id, short name, hub URL or folder. As in the engines, a folder comes first.

    If not `online`, the path may be a folder on another machine, which is identified by its name.
    """
    if not model.strip() or len(model) > MAX_NAME or "\0" in model:
        raise UsageError(f"A model name must have 1 to {MAX_NAME} characters; {_HOW_TO_NAME}.")
    # Path's own methods raise for a user that does not exist, and for a name that is too long.
    path = os.path.expanduser(model)  # noqa: PTH111
    if os.path.isdir(path):  # noqa: PTH112
        if found := _of_folder(path):
            return found
        if not look_up(model):
            cause = f"The folder {model} has no {_FILES}"
            way_out = f"give the folder that has them, with the template as {model_files.TEMPLATE}"
            return _by_name(path, cause, way_out)

    name = id_in_url(model.strip())
    if row := look_up(name) or look_up(name.rstrip("/")):
        return of_catalogue(*row)
    if os.path.isfile(path):  # noqa: PTH113
        raise UsageError(f"{model} is a file; give the model's folder, or its hub id.")
    if HUB_ID.fullmatch(name.rstrip("/")):
        return _of_hub(name.rstrip("/"), online)
    if "/" not in name:
        return _by_name(name, f"{name} is neither in the catalogue nor a folder", _HOW_TO_NAME)
    if online:
        raise UsageError(f"There is no folder {model}, and it is not a hub id; {_HOW_TO_NAME}.")
    parts = [own_name(path), *reversed(path.split("/"))]  # the last part may be a version
    known_part = next((part for part in parts if family_of(part)), "")
    identity = _by_name(known_part, f"There is no folder {model} here", _HOW_TO_NAME, exists=True)
    return replace(identity, name=path, is_guess=identity.is_guess or known_part != parts[0])


def _of_folder(given: str) -> Identity | None:
    folder = Path(given)
    contents = model_files.read_folder(folder)
    if not contents:
        snapshots = [each for each in folder.glob("snapshots/*") if each.is_dir()]
        if len(snapshots) > 1:
            raise UsageError(f"{given} holds several snapshots; give the folder of one.")
        return _of_folder(str(snapshots[0])) if snapshots else None
    short = own_name(os.path.abspath(folder))  # noqa: PTH100 (a link's name counts, not its target)
    return _of_files(given, short, contents)


def _of_hub(repo: str, online: bool) -> Identity:
    from toolgraft_tools.identify import hub

    try:
        if not online:
            raise hub.Unreadable("the hub was not contacted", "give the model's folder")
        found = hub.download(repo)
    except hub.Unreadable as problem:
        cause = f"{repo} is not in the catalogue, and {problem}"
        if not (copy := hub.cached(repo)):
            return _by_name(repo, cause, problem.way_out, exists=problem.exists)
        identity = _of_files(repo, short_name(repo), copy.contents)
        note = f"{cause}, so its files were read from the hub's cache on this machine."
        return replace(identity, evidence=(note, *identity.evidence))
    if not found.contents:
        cause = f"{repo} has no {_FILES} on the hub"
        return _by_name(found.id, cause, "give its base model", exists=True)
    return _of_files(found.id, short_name(found.id), found.contents)


def _of_files(name: str, short: str, contents: dict[str, bytes]) -> Identity:
    from toolgraft_tools.identify.evidence import identify_from_files

    identity = identify_from_files(name, short, model_files.parse_files(contents, name))
    # A copy of a catalogued model needs that model's flags.
    family, row = look_up(short) or (None, None)
    if row and family is identity.family and row.architecture in identity.architectures:
        return replace(identity, model=row)
    return identity


def with_template(name: str, template: str) -> Identity | None:
    """Identify a model that is served with another chat template, if that shows a call's format."""
    from toolgraft_tools.identify.evidence import identify_from_files

    if len(template) > model_files.MAX_TEMPLATE:
        return None
    tokens = {"bos_token": "", "eos_token": ""}
    files = model_files.ModelFiles(template=template, special_tokens=tokens)
    try:
        found = identify_from_files(name, own_name(name), files)
    except UsageError:
        return None
    return found if found.format in installed().tool_calls and not found.is_guess else None


def _by_name(name: str, cause: str, way_out: str, *, exists: bool = False) -> Identity:
    """Identify a model whose files cannot be read. Unless it `exists`, the name may be a typo."""
    short = own_name(name)
    family, row = look_up(short) or (
        family_of(short),
        None,
    )
    similar = [] if exists else similar_ids(short)
    meant = [each for each in similar if is_typo(name, each)]
    if family is None or meant:
        if similar:
            raise UsageError(f"{cause}; did you mean {' or '.join(meant or similar)}?")
        raise UsageError(f"{cause}; {way_out}.")

    evidence = [
        f"{cause}; {way_out}.",
        f"By its name alone, it belongs to the family {family.name}.",
    ]
    if similar and not row:
        evidence.append(f"Similar names in the catalogue: {', '.join(similar)}.")
    elif not row and (base := _named_after(short)):
        evidence.append(f"If it is a copy of {base}, ask for that model to see what lists it.")
    architectures: tuple[str, ...] = ()
    if row and row.architecture:
        architectures = (row.architecture,)
        evidence.append(f"Its architecture is assumed to be that of {row.id}.")
    reasons = family_reasons(family)
    notes = tuple(evidence)
    return Identity(name, family, None, family.format, architectures, reasons, notes, not row)


def _named_after(short: str) -> str | None:
    """The id of the catalogue's model with the longest name that this one only adds to."""
    starts = (short[: cut.start()] for cut in reversed([*re.finditer("[-_]", short)]))
    return next((found[1].id for start in starts if (found := look_up(start))), None)


def own_name(path: str) -> str:
    """Return the model's name without its owner or parent folders, also for a hub cache path."""
    in_cache = _IN_CACHE.search(path.rstrip("/"))
    return in_cache[1] if in_cache else short_name(path)
