"""The installed formats by kind, and the helpers of `toolgraft.testing` that other tests use."""

from toolgraft._registry import installed
from toolgraft_tools.testing._wire import (  # noqa: F401
    check_splits,
    cut_at,
    has_both,
    has_calls,
    in_two_stages,
    markers,
    tools_for,
    write,
)

FORMATS = {format.name: format for format in installed().formats}
WITH_CALLS = list(filter(has_calls, FORMATS))
WITH_BOTH = list(filter(has_both, FORMATS))
