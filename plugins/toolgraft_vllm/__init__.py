"""All that toolgraft knows about vLLM. Importing this module does not import vLLM."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["FACTS", "SERVER", "VLLM", "toolgraft_engines", "toolgraft_patch_dirs"]

if TYPE_CHECKING:
    from toolgraft_vllm.facts import FACTS
    from toolgraft_vllm.plugin import VLLM, toolgraft_engines, toolgraft_patch_dirs
    from toolgraft_vllm.scripted import SERVER
else:
    # The engine imports this package for its entry point, and must not wait for these.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"{__name__}.plugin"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
