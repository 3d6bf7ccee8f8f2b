"""Backports a set of real fixes, and counts the results beside those of a cherry-pick.

SET is JSON: `tasks`, each with an `id`, an `engine`, `unsound` if its diff does not work alone,
and `targets`, each with a `release` and what `cherry_pick` gave. FOLDER has each task's `ID.patch`.
A result is broken if its task is unsound, ruff finds a new undefined name or a licence is cut.
"""

import json
import subprocess
import sys
from argparse import ArgumentParser
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from toolgraft._patches.patch import load_patch
from toolgraft._registry import installed
from toolgraft_tools.releases import Mirror


def undefined_names(folder):
    command = ["-m", "ruff", "check", "--isolated", "--select=F821", "--output-format=json", folder]
    found = subprocess.run([sys.executable, *command], capture_output=True, check=False).stdout
    return {each["message"] for each in json.loads(found)}


def is_broken(target):
    """Applies the patch with git, so that toolgraft is not its own judge."""
    patch = load_patch(Path(target["patch"]))
    release = installed().release(f"{target['engine']}=={target['version']}")
    with TemporaryDirectory() as folder:
        Mirror(print).open(release).export(Path(folder), patch.paths)
        before = undefined_names(folder)
        subprocess.run(["git", "apply", patch.path.absolute()], cwd=folder, check=True)
        licences = patch.diff.count("\n+# SPDX") - patch.diff.count("\n-# SPDX")
        return bool(undefined_names(folder) - before) or licences < 0


def result_of(task, target):
    if target["status"] != "carried":
        return target["status"]
    if task.get("unsound") or is_broken(target):
        return "broken"
    return "no effect" if any("has no effect" in w for w in target["warnings"]) else "backported"


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("set", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--out", type=Path, required=True, help="for the patches and reports")
    parser.add_argument("--only", help="part of a task's id", default="")
    options = parser.parse_args()
    counts = {"toolgraft": Counter(), "--with-prerequisites": Counter(), "cherry-pick": Counter()}
    for task in (
        t for t in json.loads(options.set.read_text())["tasks"] if options.only in t["id"]
    ):
        command = [sys.executable, "-m", "toolgraft", "backport", "--with-prerequisites", "--json"]
        command += [options.folder / f"{task['id']}.patch", "--out", options.out, "--force", "--to"]
        command += [f"{task['engine']}=={each['release']}" for each in task["targets"]]
        run = subprocess.run(command, capture_output=True, text=True, check=False)
        if not run.stdout:
            sys.exit(run.stderr)
        (options.out / f"{task['id']}.json").write_text(run.stdout)
        counts["cherry-pick"].update(each["cherry_pick"] for each in task["targets"])
        for target in json.loads(run.stdout)["targets"]:
            result, brought = result_of(task, target), [e["name"] for e in target["prerequisites"]]
            counts["--with-prerequisites"][result] += 1
            counts["toolgraft"]["refused" if brought else result] += 1
            print(
                f"{task['id']:30}{target['version']:13}{result:12}{', '.join(brought)}", flush=True
            )
    for title, count in counts.items():
        print(f"{title}: {', '.join(f'{n} {result}' for result, n in sorted(count.items()))}")


if __name__ == "__main__":
    main()
