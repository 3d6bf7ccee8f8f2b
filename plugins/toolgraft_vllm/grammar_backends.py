"""Only xgrammar reads structural tags, and vLLM has other grammar back ends too."""

import os
from types import ModuleType
from typing import Any

from toolgraft.adapter import settings, wrap


def obstacle_in(engine: Any) -> str | None:
    """Why this server cannot apply a structural tag, if it cannot."""
    from vllm import envs

    backend = engine.vllm_config.structured_outputs_config.backend
    if not backend.startswith(("auto", "xgrammar")):
        return f"the grammar back end is {backend}, and only xgrammar reads structural tags"
    if getattr(engine.model_config, "is_diffusion", False):
        return "vLLM cannot constrain a diffusion model"
    # Off by default in the releases that introduced it, so only an explicit setting counts.
    switch = "VLLM_ENFORCE_STRICT_TOOL_CALLING"
    is_off = switch in os.environ and not getattr(envs, switch, True)
    return f"{switch} is off" if is_off and not settings().strict else None


def keep_tags_on_xgrammar(class_name: str, module: ModuleType) -> None:
    """In most releases, the first request with a grammar fixes the engine core's only back end.

    If xgrammar could not take that one, a structural tag would reach another and kill the core.
    """

    @wrap(getattr(module, class_name), "compile_grammar")
    def compile_grammar(
        stock: Any, self: Any, kind: Any, spec: str, *args: Any, **kwargs: Any
    ) -> Any:
        if not spec.startswith('{"type":"structural_tag","format":'):
            return stock(self, kind, spec, *args, **kwargs)
        if not hasattr(self, "_toolgraft_xgrammar"):
            from vllm.v1.structured_output.backend_xgrammar import XgrammarBackend

            backend = XgrammarBackend(self.vllm_config, self.tokenizer, self.vocab_size)
            self._toolgraft_xgrammar = backend
        return self._toolgraft_xgrammar.compile_grammar(kind, spec, *args, **kwargs)
