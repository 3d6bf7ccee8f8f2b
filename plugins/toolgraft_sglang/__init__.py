"""The SGLang adapter. Importing this package does not import SGLang.

At start-up, SGLang calls `inject`, which makes its arguments accept the `graft_` names. When one is
requested, `startup` swaps it for the built-in name, `registration` puts our class under that name,
and `serving` wraps the functions in `seams`.

A request then goes through these steps:

1. `serving` sees the rendered prompt, and records what the detectors need in `request_state`.
2. `reasoning_detector` separates the reasoning, and passes the rest on as text.
3. `tool_detector` turns that text into content and tool calls. If SGLang forced a JSON array,
   `forced_calls` parses it instead.
4. `serving` and `responses_endpoint` restore the call ids that the model wrote.

`era_0_5` (with `logprobs`) and `era_1_0` have the workarounds that only some releases need.
`plugin` describes the engine. Only the tools load `facts`, and only test servers load `scripted`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["SGLANG", "toolgraft_engines", "toolgraft_patch_dirs"]

if TYPE_CHECKING:
    from toolgraft_sglang.plugin import SGLANG, toolgraft_engines, toolgraft_patch_dirs
else:
    # Every engine process imports this package for its entry point, so it must load quickly.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"{__name__}.plugin"), name)
        return globals()[name]
