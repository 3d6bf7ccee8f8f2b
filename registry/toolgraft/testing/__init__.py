"""The tests that every format shares, for pytest. The built-in formats get them the same way.

from toolgraft.testing import format_tests

TestMyFormat = format_tests("my_format")
"""

import pytest

# Before the import, so that a failed check shows its values.
pytest.register_assert_rewrite(
    "toolgraft.testing._families",
    "toolgraft.testing._hostile",
    "toolgraft.testing._mutations",
    "toolgraft.testing._properties",
    "toolgraft.testing._rules",
    "toolgraft.testing._scenarios",
    "toolgraft.testing._wire",
)

from toolgraft.testing._suite import format_tests  # noqa: E402

__all__ = ["format_tests"]
