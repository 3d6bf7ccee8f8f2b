"""Identifies each chat template alone, in a folder with a meaningless name.

python tests/bench/identify_templates.py PATH...

A path is a `.jinja` file, a `.json` list of models with a `chat_template` each, or a folder of
those. Copies of a template count once. It prints the evidence, by which to judge each result.
"""

import json
from argparse import ArgumentParser
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from toolgraft._errors import UsageError
from toolgraft_tools.identify import identify


def templates(paths):
    for path in paths:
        for file in sorted(path.iterdir()) if path.is_dir() else [path]:
            if file.suffix == ".jinja":
                yield file.name, file.read_text("utf-8")
            elif file.suffix == ".json":
                texts = (model.get("chat_template") for model in json.loads(file.read_bytes()))
                yield from ((file.name, text) for text in texts if text)


def identify_alone(template):
    """The outcome, the format and the evidence."""
    with TemporaryDirectory() as parent:
        folder = Path(parent, "x")
        folder.mkdir()
        (folder / "chat_template.jinja").write_text(template, "utf-8")
        try:
            found = identify(str(folder), online=False)
        except UsageError as error:
            return "rejected", None, [str(error)]
    return "a format" if found.format else "no format", found.format, found.evidence


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("paths", type=Path, nargs="+")
    names, counts = {}, Counter({"a format": 0, "no format": 0, "rejected": 0})
    for name, template in templates(parser.parse_args().paths):
        names.setdefault(template, name)
    for template, name in names.items():
        outcome, format, evidence = identify_alone(template)
        counts[outcome] += 1
        print(f"{name}: {format or outcome}", *evidence, sep="\n    ", flush=True)
    print(f"{len(names)} templates:", ", ".join(f"{n} {each}" for each, n in counts.items()))


if __name__ == "__main__":
    main()
