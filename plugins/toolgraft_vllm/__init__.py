"""All that toolgraft knows about vLLM. Importing this module does not import vLLM."""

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
