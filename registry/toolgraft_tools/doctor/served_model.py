"""Identifies the model that a launch serves: by its folder, or else by its name."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache

from toolgraft._errors import UsageError
from toolgraft_tools.doctor.launch.arguments import Launch
from toolgraft_tools.doctor.launch.text import shown, unknowns
from toolgraft_tools.identify import Identity, identify


class ModelFinder:
    """Caches its answers, because rendering a folder's chat template is slow."""

    def __init__(self, requested: str | None) -> None:
        self._requested = requested
        self._identify = cache(lambda name: identify(name, online=False))

    def of(self, launch: Launch) -> tuple[Identity, str | None]:
        """Return the launch's model, and a note if the answer is uncertain."""
        if self._requested:
            return self._identify(self._requested), None
        if launch.model is None:
            raise UsageError("it names no model; give the model with --model.")
        name = launch.model.value
        folder = launch.context.locate(name)
        by_files = self._known(str(folder)) if folder and folder.is_dir() else None
        if by_files and by_files.format:
            return by_files, None
        for each in _names(name, launch, is_here=folder is not None):
            if (identity := self._known(each)) and identity.format:
                if by_files is None:
                    return identity, None
                note = f"The files of {name} show no format, so the format comes from its name."
                return replace(identity, architectures=by_files.architectures), note
        if missing := unknowns(name):
            raise UsageError(
                f"its model is {shown(name)}, and the value of {missing[0]} cannot be read from "
                "the launch; give the model with --model."
            )
        return by_files or Identity(name, None, None, None, (), False, ()), None

    def _known(self, model: str) -> Identity | None:
        with suppress(UsageError):
            return self._identify(model)
        return None


def _names(model: str, launch: Launch, is_here: bool) -> Iterator[str]:
    if not (is_here or unknowns(model) or re.match(r"[/.~]|.*://", model)):
        yield model  # an id, which the catalogue or the hub's cache may have
    served = launch.flag(launch.launcher.served_name_flag)
    for name in (model, served.value if served else ""):
        known_end = re.sub(r"\A.*\ue001|\?.*", "", name)
        # Nothing exists under /dev/null, so this identifies by name only. A local folder with the
        # same name might not be the one that the launch uses.
        yield f"{os.devnull}/{known_end}"
