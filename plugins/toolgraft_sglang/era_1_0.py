"""Workarounds that only SGLang 1.0 and later need."""

from types import ModuleType
from typing import Any

from toolgraft.adapter import wrap
from toolgraft_sglang.registration import grafts_in, parser_table, stock_class


def wrap_serving_chat(module: ModuleType) -> None:
    chat = module.OpenAIServingChat
    if not hasattr(chat, "_encoding_output"):
        return

    @wrap(chat, "_encoding_output")
    def parse_text(token_parser: Any, self: Any) -> Any:
        """Some prompt encoders also parse the output, from its token ids. Turn that part off."""
        return None if grafts_in(self) else token_parser(self)

    @wrap(chat, "_validate_request")
    def refuse_token_sources(validate: Any, self: Any, request: Any, **options: Any) -> Any:
        asked = getattr(request.stream_options, "include_internal_content", False)
        if asked and self.chat_encoding_spec == "kimi_k3" and grafts_in(self):
            return "toolgraft's parsers do not support include_internal_content; leave it out."
        return validate(self, request, **options)

    glm47 = getattr(module, "Glm47MoeDetector", None)

    @wrap(chat, "__init__")
    def keep_glm_grammar(start: Any, self: Any, *args: Any, **kwargs: Any) -> None:
        """The serving code picks this grammar by the detector's exact class, so name ours."""
        start(self, *args, **kwargs)
        in_use = parser_table("tool").get(self.tool_call_parser)
        vars(module)["Glm47MoeDetector"] = in_use if stock_class(in_use) is glm47 else glm47
