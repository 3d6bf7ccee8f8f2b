"""Helpers for the tests of bundles."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from unittest import mock

from toolgraft_tools.bundle.contents import contents
from toolgraft_tools.bundle.folder import write_bundle
from toolgraft_tools.bundle.targets import choose_targets
from toolgraft_tools.compat import overlay
from toolgraft_tools.patching.patch_set import all_patches


def write_patch(folder, name, versions, body, **header):
    header = {"format": 1, "name": name, "engine": "sglang", "purpose": "Test", **header}
    lines = (f"{key} = {json.dumps(value)}\n" for key, value in header.items())
    folder.mkdir(exist_ok=True)
    (folder / f"{name}.patch").write_text(f'{"".join(lines)}versions = "{versions}"\n\n{body}')
    return folder


def make_bundle(folder, engine=None, patch_dirs=()):
    write_bundle(folder, contents(choose_targets(engine, all_patches(patch_dirs))))
    return folder


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def run_bare(python, program, *path, cwd=None):
    """Runs a program with nothing but `path` in its environment."""
    variables = {"PYTHONPATH": os.pathsep.join(map(str, path)), "PYTHONNOUSERSITE": "1"}
    command = [python, *(program if isinstance(program, list) else ["-c", program])]
    return subprocess.run(
        command, env=variables, cwd=cwd or sys.base_prefix, capture_output=True, text=True
    )


@contextmanager
def without_overlay():
    """Test servers get toolgraft only from `python_path`, and not from this checkout."""

    def add_entry_points(folder, environment, with_toolgraft):
        points = environment.server.entry_points.items()
        sections = "".join(f"[{group}]\nscripted = {target}\n" for group, target in points)
        metadata = {"METADATA": "Name: scripted\nVersion: 0\n", "entry_points.txt": sections}
        write_files(folder / "scripted-0.dist-info", metadata)

    with mock.patch.multiple(overlay, add_code=mock.Mock(), add_entry_points=add_entry_points):
        yield


def add_scripted_generator(bundle, engine):
    """It stands in for the model, and is the one thing that a test server needs beyond a bundle."""
    (scripted,) = engine.facts.test_bed
    copy = bundle / scripted.parent.name / scripted.name
    shutil.copytree(scripted, copy, ignore=shutil.ignore_patterns("__pycache__"))
