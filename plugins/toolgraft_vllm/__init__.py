"""The vLLM adapter. Importing this package does not import vLLM.

At start-up, vLLM calls `inject`, which makes its registries accept the `graft_` names. When one is
requested, `registration` builds the parser classes and `serving` wraps the functions in `seams`.

A request then goes through these steps:

1. `tool_parser` and `reasoning_parser` let the stock parser set its grammar (`stock_parser`), and
   keep the format's markers in the decoded text (`special_tokens`). For a few models,
   `special_parser` adds the grammar.
2. In the engine core, `grammar_gate` and `optional_reasoning` decide where that grammar starts.
3. The output is fed to a stream that `response_state` creates. From vLLM 0.23, `unified_parser`
   feeds it. Before that, and next to a stock parser, the two parsers of step 1 do.
4. `deltas` and `protocol` turn the events into vLLM's objects.

Up to 0.32, `chat_endpoint` and `responses_endpoint` also work around the serving code.
`plugin` describes the engine. Only the tools load `facts`, and only test servers load `scripted`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["VLLM", "toolgraft_engines", "toolgraft_patch_dirs"]

if TYPE_CHECKING:
    from toolgraft_vllm.plugin import VLLM, toolgraft_engines, toolgraft_patch_dirs
else:
    # Every engine process imports this package for its entry point, so it must load quickly.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"{__name__}.plugin"), name)
        return globals()[name]
