"""All that toolgraft knows about SGLang. Importing this module does not import SGLang."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["FACTS", "SERVER", "SGLANG", "toolgraft_engines", "toolgraft_patch_dirs"]

if TYPE_CHECKING:
    from toolgraft_sglang.facts import FACTS
    from toolgraft_sglang.plugin import SGLANG, toolgraft_engines, toolgraft_patch_dirs
    from toolgraft_sglang.scripted import SERVER
else:
    # The engine imports this package for its entry point, and must not wait for these.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"{__name__}.plugin"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
