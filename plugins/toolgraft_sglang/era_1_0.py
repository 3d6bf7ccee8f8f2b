"""What only SGLang 1.0 and later need."""

from types import ModuleType
from typing import Any

from toolgraft.adapter import wrap
from toolgraft_sglang import names


def wrap_serving_chat(module: ModuleType) -> None:
    chat = module.OpenAIServingChat
    if not hasattr(chat, "_encoding_output"):
        return

    @wrap(chat, "_encoding_output")
    def parse_text(token_parser: Any, self: Any) -> Any:
        """Some prompt encoders also parse the output, from its ids. They keep only the prompt."""
        return None if names.grafts_in(self) else token_parser(self)

    @wrap(chat, "_validate_request")
    def refuse_token_sources(validate: Any, self: Any, request: Any, **options: Any) -> Any:
        asked = getattr(request.stream_options, "include_internal_content", False)
        if asked and self.chat_encoding_spec == "kimi_k3" and names.grafts_in(self):
            return "toolgraft's parsers cannot give include_internal_content; leave it out."
        return validate(self, request, **options)

    glm47 = getattr(module, "Glm47MoeDetector", None)

    @wrap(chat, "__init__")
    def keep_glm_grammar(start: Any, self: Any, *args: Any, **kwargs: Any) -> None:
        """Serving code picks this grammar by the detector's class, and takes no subclass for it."""
        start(self, *args, **kwargs)
        in_use = names.table("tool").get(self.tool_call_parser)
        vars(module)["Glm47MoeDetector"] = in_use if names.stock_class(in_use) is glm47 else glm47
