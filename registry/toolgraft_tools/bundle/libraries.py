"""Packs the runtime's dependencies, for an engine's environment that lacks them."""

from collections.abc import Iterator
from importlib.metadata import distribution
from importlib.util import find_spec
from io import BytesIO
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from toolgraft._errors import ToolgraftError

LIBRARIES = ("packaging", "pluggy", "tomli")


def libraries_zip() -> bytes:
    """The same libraries give the same bytes, since the entries have no dates."""
    packed = BytesIO()
    with ZipFile(packed, "w") as archive:
        for library in LIBRARIES:
            for name, content in _files(library):
                entry = ZipInfo(name)
                entry.external_attr = 0o644 << 16
                archive.writestr(entry, content, ZIP_DEFLATED)
    return packed.getvalue()


def licenses(name: str) -> Iterator[tuple[str, bytes]]:
    for file in distribution(name).files or ():
        if file.parts[0].endswith(".dist-info") and file.name.startswith(("LICENSE", "NOTICE")):
            yield file.name, file.read_binary()


def _files(library: str) -> Iterator[tuple[str, bytes]]:
    spec = find_spec(library)
    if spec is None:
        raise ToolgraftError(f"A bundle needs a copy of {library}; install it beside toolgraft.")
    package = Path(str(spec.origin)).parent
    # Compiled speed-ups would fit only this Python and this processor.
    for file in sorted(package.rglob("*.py")):
        yield file.relative_to(package.parent).as_posix(), file.read_bytes()
    for name, content in licenses(library):
        yield f"{library}/{name}", content
