"""The stock parser that a graft replaces. It still adjusts each request.

So the grammars and request checks stay those that vLLM has for the served model.
"""

from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from importlib import import_module
from typing import Any

from toolgraft.adapter import Graft, HistoryFixer, usual_name

_DECODING = ("skip_special_tokens", "spaces_between_special_tokens")


class ServedModel:
    """What this process serves. It stays empty in a program that embeds the parser classes."""

    model = ""
    model_type: str | None = None
    tokenizer: Any = None
    grafts: Sequence[Graft] = ()
    has_reasoning_parser = False
    history: HistoryFixer | None = None
    grammar_obstacle: str | None = None


class StockParser:
    def __init__(self, graft: Graft, places: Mapping[str, tuple[str, str]]) -> None:
        """`places` has the module and the class of each built-in name, the most common first."""
        self._graft, self._places = graft, places

    def parser_class(self, tokenizer: Any = None) -> Any:
        """None if this release has no parser for the format."""
        model = f"{getattr(tokenizer, 'name_or_path', '')}/{ServedModel.model}"
        usual = _usual_name(self._graft, model, ServedModel.model_type)
        place = self._places.get(usual or "") or next(iter(self._places.values()), None)
        return place and _imported(*place)

    def parser(self, tokenizer: Any, *args: Any, **kwargs: Any) -> Any:
        """Also None if the stock parser rejects this tokenizer, as can happen with a fine-tune."""
        parser_class = self.parser_class(tokenizer)
        try:
            return parser_class(tokenizer, *args, **kwargs) if parser_class else None
        except Exception:
            return None


def adjusted_by(parser: Any, request: Any) -> Any:
    """Let a stock parser adjust the request, but keep the decoding settings.

    Some stock parsers turn special tokens off, and we need them to see the markers.
    """
    decoding = {name: getattr(request, name) for name in _DECODING if hasattr(request, name)}
    if hasattr(parser, "model_can_reason"):  # serving code sets it only on Mistral's own class
        parser.model_can_reason = ServedModel.has_reasoning_parser
    request = parser.adjust_request(request)
    for name, value in decoding.items():
        setattr(request, name, value)
    return request


@lru_cache(maxsize=64)
def _usual_name(graft: Graft, model: str, model_type: str | None) -> str | None:
    return usual_name("vllm", graft, model, model_type)


@cache
def _imported(module: str, name: str) -> Any:
    try:
        return getattr(import_module(module), name)
    except ImportError:  # a few stock parsers need a vendor's library, which ours do not
        return None
