"""Which of a package's files the mirror holds, and so which can be backported."""

import re

MAX_DATA_BYTES = 1 << 20
COMPILED = re.compile(
    r"\.(c|cc|cpp|cxx|h|hh|hpp|inl|cu|cuh|hip|metal|rs|go|pyx|pxd|so|cubin|cmake)$"
    r"|(^|/)(CMakeLists\.txt|Cargo\.(toml|lock))$"
)


def is_data(path: str) -> bool:
    """Whether the name may be that of a data file, such as a JSON config or a Jinja template."""
    return not path.endswith((".py", ".pyc")) and not COMPILED.search(path)


def is_small_text(content: bytes) -> bool:
    is_utf8 = content.decode(errors="replace").encode() == content
    return len(content) <= MAX_DATA_BYTES and b"\0" not in content and is_utf8
