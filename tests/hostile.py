"""The hostile text of `toolgraft.testing`, for the benchmark."""

from toolgraft.testing._hostile import FILLERS, TOOLS, openings  # noqa: F401
