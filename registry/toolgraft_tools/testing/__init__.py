"""The tests that every format shares, for pytest. The built-in formats get them the same way.

from toolgraft.testing import format_tests

TestMyFormat = format_tests("my_format")
"""

import pytest

# Before the import, so that a failed check shows its values.
pytest.register_assert_rewrite(
    "toolgraft_tools.testing._families",
    "toolgraft_tools.testing._hostile",
    "toolgraft_tools.testing._mutations",
    "toolgraft_tools.testing._properties",
    "toolgraft_tools.testing._rules",
    "toolgraft_tools.testing._scenarios",
    "toolgraft_tools.testing._wire",
)

from toolgraft_tools.testing._suite import format_tests  # noqa: E402

__all__ = ["format_tests"]
