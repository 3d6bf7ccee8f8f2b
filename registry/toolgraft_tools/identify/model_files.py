"""Reads a model's config, tokenizer config and chat template. A model's code is never run."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from toolgraft._errors import UsageError

CONFIG, TOKENIZER = "config.json", "tokenizer_config.json"
TOOL_TEMPLATE = "additional_chat_templates/tool_use.jinja"
TEMPLATE, PROCESSOR = "chat_template.jinja", "chat_template.json"
NAMES = (CONFIG, TOKENIZER, TOOL_TEMPLATE, TEMPLATE, PROCESSOR)
GENERATION = "generation_config.json"
MAX_BYTES = 16 << 20
MAX_TEMPLATE = 256 << 10


@dataclass(frozen=True)
class ModelFiles:
    architectures: tuple[str, ...] = ()
    model_type: str | None = None
    template: str | None = None
    template_file: str = ""
    special_tokens: Mapping[str, str] = field(default_factory=dict)
    """The variables that a chat template receives, such as `eos_token`."""
    added_tokens: frozenset[str] = frozenset()


def read_folder(folder: Path, names: Iterable[str] = NAMES) -> dict[str, bytes]:
    """Read those of these files that the folder has."""
    contents = {}
    for name in names:
        path = folder / name
        try:
            if path.is_file():
                check_size(str(path), path.stat().st_size)
                contents[name] = path.read_bytes()
            elif path.is_symlink() or path.exists():
                raise UsageError(
                    f"{path} is a broken link or not a file; download the model again."
                )
        except OSError as error:
            raise UsageError(f"{path} cannot be read: {error.strerror}.") from None
    return contents


def check_size(what: str, size: int) -> None:
    if size > MAX_BYTES:
        raise UsageError(f"{what} is over the limit of {MAX_BYTES >> 20} MB; check the file.")


def parse_files(contents: Mapping[str, bytes], model: str) -> ModelFiles:
    config = json_object(contents, CONFIG, model)
    tokenizer = json_object(contents, TOKENIZER, model)
    template, template_file = _template(contents, tokenizer, model)
    if template and len(template) > MAX_TEMPLATE:
        raise UsageError(
            f"The chat template in {template_file} of {model} is over the limit of "
            f"{MAX_TEMPLATE:,} characters; check the file."
        )
    named = {key: _token(value) for key, value in tokenizer.items() if key.endswith("_token")}
    lists = ("added_tokens_decoder", "additional_special_tokens", "extra_special_tokens")
    added = (_token(token) for key in lists for token in _items(tokenizer.get(key)))
    model_type = config.get("model_type")
    return ModelFiles(
        tuple(each for each in _items(config.get("architectures")) if isinstance(each, str)),
        model_type if isinstance(model_type, str) else None,
        template,
        template_file,
        {key: token for key, token in named.items() if token is not None},
        frozenset(filter(None, added)),
    )


def _template(
    contents: Mapping[str, bytes], tokenizer: Mapping[str, Any], model: str
) -> tuple[str | None, str]:
    """Return the template that transformers uses for a request with tools, and its file name."""
    for name in (TOOL_TEMPLATE, TEMPLATE):
        if name in contents:
            try:
                return contents[name].decode("utf-8-sig"), name
            except UnicodeDecodeError:
                raise UsageError(f"{name} of {model} is not UTF-8; save it as UTF-8.") from None
    name = TOKENIZER if tokenizer.get("chat_template") else PROCESSOR
    holder = tokenizer if name == TOKENIZER else json_object(contents, name, model)
    found = holder.get("chat_template")
    if not found:
        return None, ""
    if isinstance(found, list) and all(isinstance(each, dict) for each in found):
        found = {str(each.get("name")): each.get("template") for each in found}
    if isinstance(found, dict):
        choice = next(each for each in ("tool_use", "default", *found) if each in found)
        found, name = found[choice], f"{name} ({choice})"
    if not isinstance(found, str):
        raise UsageError(
            f"The chat template in {name} of {model} should be a string, "
            'or a list of objects with a "name" and a "template".'
        )
    return found, name


def json_object(contents: Mapping[str, bytes], name: str, model: str) -> dict[str, Any]:
    try:
        value = json.loads(contents.get(name, b"{}"))
    except (ValueError, RecursionError) as error:
        raise UsageError(
            f"{name} of {model} is not valid JSON ({error}); fix it or download it again."
        ) from None
    if not isinstance(value, dict):
        raise UsageError(f"{name} of {model} is not a JSON object; fix it or download it again.")
    return value


def _items(value: object) -> list[Any]:
    if isinstance(value, dict):
        return list(value.values())
    return value if isinstance(value, list) else [value]


def _token(value: object) -> str | None:
    text = value.get("content") if isinstance(value, dict) else value
    return text if isinstance(text, str) else None
