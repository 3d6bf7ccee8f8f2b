"""The served model: its format and, for an engine that needs them, its small files."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from toolgraft._errors import UsageError
from toolgraft_tools.identify import identify, model_files
from toolgraft_tools.identify.model_names import id_in_url, look_up
from toolgraft_tools.identify.resolve import HUB_ID, own_name
from toolgraft_tools.proxy.errors import Failure

_NAMES = (*model_files.NAMES, model_files.GENERATION)


class Model:
    """`given` is the value of `--model`. Without it, the upstream's own names are tried in turn.

    These methods may wait for the hub, so call them in a thread.
    """

    def __init__(self, given: str | None, reported: Sequence[str]) -> None:
        self.is_given = given is not None
        self._names = list(dict.fromkeys(reported)) if given is None else [given]
        self.name = self._names[0]

    def find_format(self, revealed: Mapping[str, bytes]) -> str:
        """`revealed` is what the upstream shows of the model's files. It is the last resort."""
        for name in self._names:
            try:
                if format := identify(name).format:
                    return format
            except UsageError:
                if self.is_given:
                    raise
        if revealed:
            from toolgraft_tools.identify.evidence import identify_from_files

            files = model_files.parse_files(revealed, self.name)
            if format := identify_from_files(self.name, own_name(self.name), files).format:
                return format
        raise UsageError(
            f"No format is known for the model {self.name!r}; give its folder or hub id as "
            "--model, or one of the formats of `toolgraft list` as --format."
        )

    def generation_config(self) -> dict[str, Any] | None:
        """None if the model's files cannot be read here."""
        if not self._contents:
            return None
        return model_files.json_object(self._contents, model_files.GENERATION, self.name)

    def template(self) -> "ChatTemplate | None":
        files = model_files.parse_files(self._contents, self.name)
        return ChatTemplate(files.template, files.special_tokens) if files.template else None

    @cached_property
    def _contents(self) -> dict[str, bytes]:
        folder = os.path.expanduser(self.name)  # noqa: PTH111 (Path raises for an unknown user)
        if os.path.isdir(folder):  # noqa: PTH112
            snapshots = list(Path(folder).glob("snapshots/*/"))
            return model_files.read_folder(
                snapshots[0] if len(snapshots) == 1 else Path(folder), _NAMES
            )
        repo = id_in_url(self.name.strip()).rstrip("/")
        repo = row[1].id if (row := look_up(repo)) else repo
        if not HUB_ID.fullmatch(repo):
            return {}
        from toolgraft_tools.identify import hub

        try:  # a cached copy comes first, since that is the revision which an engine here serves
            return (hub.cached(repo, _NAMES) or hub.download(repo, _NAMES)).contents
        except hub.Unreadable:
            return {}


class ChatTemplate:
    """Renders as transformers does, in Jinja's sandbox."""

    def __init__(self, source: str, special_tokens: Mapping[str, str]) -> None:
        from jinja2 import TemplateError

        from toolgraft_tools.identify.renderer import describe, environment

        self.source, self.special_tokens = source, special_tokens
        self._describe: Callable[[Exception], str] = describe
        try:
            self._template = environment().from_string(source)
        except TemplateError as error:
            raise UsageError(
                f"The model's chat template is not valid Jinja ({describe(error)}); fix it, or "
                "give another folder as --model."
            ) from None

    def render(self, variables: Mapping[str, Any]) -> str:
        try:
            return self._template.render({**self.special_tokens, **variables})
        except Exception as error:  # a template raises whatever it likes
            cause = f"The chat template refused the request: {self._describe(error)}."
            raise Failure(400, "template_error", cause) from None

    @staticmethod
    def arguments(text: str) -> Any:
        """A call's arguments, as a template expects them."""
        try:
            return json.loads(text)
        except (ValueError, RecursionError):
            cause = "The arguments of a tool call in the messages are not valid JSON."
            raise Failure(400, "invalid_arguments", cause) from None
