"""Finds the model under test, in a folder or on the Hugging Face Hub, and detects its format."""

import json
import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import huggingface_hub
from huggingface_hub.utils.tqdm import disable_progress_bars

from toolgraft._errors import UsageError
from toolgraft._registry import installed
from toolgraft.catalog import ModelFamily
from toolgraft_tools.cache import cache_folder
from toolgraft_tools.compat.environment import Report
from toolgraft_tools.compat.standin import PLAIN, TINY_CONFIG
from toolgraft_tools.identify import hub, identify, model_files, model_names
from toolgraft_tools.identify.identity import family_reasons
from toolgraft_tools.identify.resolve import HUB_ID, own_name

_WITH_OWN_TEMPLATE = ("tekken.json", "tokenizer.model.v*")
_TOKENIZERS = (*_WITH_OWN_TEMPLATE, "tokenizer.json", "vocab.json", "*.model", "*.tiktoken")
_SMALL_FILES = (*_TOKENIZERS, "*.json", "*.jinja", "*.py", "merges.txt")
_WEIGHTS = "model*.safetensors"
_LFS_POINTER = b"version https://git-lfs"
_ANY_VOCABULARY = 2**19
"""An engine treats a vocabulary size above the tokenizer's as padding."""


@dataclass(frozen=True)
class TestedModel:
    name: str
    """As the user gave it."""
    served_name: str
    folder: Path
    format: str
    family: ModelFamily | None
    reasons: bool
    config: dict[str, Any]
    trust_remote_code: bool

    @property
    def identity(self) -> dict[str, Any]:
        """What the serving code sees. The rest of the engine sees a model that it can load."""
        return {key: self.config.get(key) or plain for key, plain in PLAIN.items()}

    def write_stand_in(self, folder: Path) -> None:
        """A model with no weights, whose vocabulary and stop tokens are the real one's."""
        inner = self.config.get("text_config")
        real = {**(inner if isinstance(inner, dict) else {}), **self.config}
        size = real.get("vocab_size")
        config = {
            **TINY_CONFIG,
            "vocab_size": size if isinstance(size, int) else _ANY_VOCABULARY,
            "eos_token_id": real.get("eos_token_id"),
        }
        folder.mkdir()
        (folder / model_files.CONFIG).write_text(json.dumps(config))
        if (self.folder / model_files.GENERATION).is_file():
            shutil.copyfile(self.folder / model_files.GENERATION, folder / model_files.GENERATION)


def find_model(
    model: str, format: str | None, generate: bool, trust_remote_code: bool, report: Report
) -> TestedModel:
    folder = _folder(model, generate, report)
    _refuse_unloadable(folder, generate)
    contents = model_files.read_folder(folder)
    if not _has(folder, *_TOKENIZERS):
        raise UsageError(
            f"{model} has no tokenizer; give a folder with tokenizer.json, tokenizer.model or "
            "tekken.json in it."
        )
    if not (model_files.parse_files(contents, model).template or _has(folder, *_WITH_OWN_TEMPLATE)):
        raise UsageError(
            f"{model} has no chat template; put one beside it as {model_files.TEMPLATE}."
        )
    if generate and not _has(folder, _WEIGHTS):
        raise UsageError(f"{model} has no weights as {_WEIGHTS}; add them, or omit --generate.")
    if (
        model_files.json_object(contents, model_files.TOKENIZER, model).get("auto_map")
        and not trust_remote_code
    ):
        raise UsageError(
            f"The tokenizer of {model} is custom Python code; review it, and then add "
            "--trust-remote-code."
        )
    # Engines and toolgraft also look at the model's name. It must be safe as a command argument.
    served_name = re.sub(r"^(?:\W|path$)|[^\w.-]", "_", own_name(str(folder)))[:200] or "model"
    config = model_files.json_object(contents, model_files.CONFIG, model)
    found = _format(model, folder, format)
    return TestedModel(model, served_name, folder, *found, config, trust_remote_code)


def _refuse_unloadable(folder: Path, generate: bool) -> None:
    """Fails early. An engine would report these problems only after a minute, deep in its log."""
    patterns = *_TOKENIZERS, *[_WEIGHTS] * generate
    try:
        for path in (path for each in patterns for path in folder.glob(each) if path.is_file()):
            with path.open("rb") as file:
                if file.read(len(_LFS_POINTER)) == _LFS_POINTER:
                    raise UsageError(f"{path} is only a Git LFS pointer; run `git lfs pull` there.")
        for path in (
            folder / name
            for name in (model_files.CONFIG, model_files.TOKENIZER, model_files.GENERATION)
        ):
            if path.is_file():
                json.loads(path.read_text("utf-8"))
    except (OSError, ValueError, RecursionError) as error:
        raise UsageError(f"An engine cannot load {path} ({error}); fix that file.") from None


def _format(model: str, folder: Path, given: str | None) -> tuple[str, ModelFamily | None, bool]:
    try:
        identity = identify(str(folder), online=False)
    except UsageError:
        if given is None:
            raise
    else:
        if identity.format and given in (None, identity.format):
            return identity.format, identity.family, identity.reasons
    if given is None:
        raise UsageError(
            f"No known format fits {model}; run `toolgraft which` to see why, or pass --format."
        )
    installed().format(given)
    family = next(iter(installed().families(given)), None)
    return given, family, family_reasons(family) if family else given in installed().reasoning


def _folder(model: str, generate: bool, report: Report) -> Path:
    path = Path(os.path.abspath(os.path.expanduser(model)))  # noqa: PTH100, PTH111 (keeps links)
    if model and os.path.isdir(path):  # noqa: PTH112 (Path raises for a name that is too long)
        snapshots = list(path.glob("snapshots/*/"))
        if len(snapshots) > 1:
            raise UsageError(f"{model} contains several snapshots; give the folder of one.")
        return snapshots[0] if snapshots else path
    if os.path.isfile(path):  # noqa: PTH113
        raise UsageError(f"{model} is a file; give the model's folder.")
    repo = model_names.id_in_url(model.strip()).rstrip("/")
    if row := model_names.look_up(repo):
        repo = row[1].id
    if not HUB_ID.fullmatch(repo):
        raise UsageError(
            f"{model!r} is neither a folder nor a hub id; give the model's folder, or OWNER/NAME."
        )
    return _served_copy(repo, generate) or _download(repo, generate, report)


def _served_copy(repo: str, generate: bool) -> Path | None:
    """Prefers the revision that an engine on this machine has downloaded, and so serves."""
    config = huggingface_hub.try_to_load_from_cache(repo, model_files.CONFIG)
    if not isinstance(config, str):
        return None
    folder = Path(config).parent
    is_complete = _has(folder, *_TOKENIZERS) and _has(
        folder, _WEIGHTS if generate else "*.safetensors"
    )
    return folder if is_complete else None


def _download(repo: str, generate: bool, report: Report) -> Path:
    report(f"{repo}: fetching its {'weights and ' * generate}tokenizer")
    disable_progress_bars()
    try:
        # Not the user's cache: a newer revision there would hide the weights of the one they have.
        folder = huggingface_hub.snapshot_download(
            repo,
            cache_dir=cache_folder() / "models",
            allow_patterns=[*_SMALL_FILES, *[_WEIGHTS] * generate],
        )
    except Exception as error:  # each release of the client has another HTTP library
        cause = error.__cause__
        problem = hub.explained(cause if isinstance(cause, Exception) else error)
        raise UsageError(f"{repo} cannot be downloaded: {problem}; {problem.way_out}.") from None
    return Path(folder)


def _has(folder: Path, *patterns: str) -> bool:
    return any(path.is_file() for pattern in patterns for path in folder.glob(pattern))
