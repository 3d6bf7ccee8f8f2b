"""One scripted answer, as the messages that SGLang's detokenizer expects from its scheduler."""

import dataclasses
import inspect
from array import array
from collections.abc import Callable
from typing import Any

from sglang.srt.managers import io_struct

from toolgraft_sglang.scripted.steps import Steps

_CONTEXT_TOKENS = 5
_DECODING_OPTIONS = ("skip_special_tokens", "spaces_between_special_tokens", "no_stop_trim")
_FIELDS = inspect.signature(io_struct.BatchTokenIDOutput).parameters


class Answer:
    def __init__(self, request: Any, decode: Callable[[list[int]], str]) -> None:
        self.steps = Steps(request, decode)
        self._request = request
        self._context = list(request.input_ids[-_CONTEXT_TOKENS:])
        self._options = {name: getattr(request.sampling_params, name) for name in _DECODING_OPTIONS}

    def next_output(self) -> Any:
        first, tokens = not self.steps.sent, self.steps.take()
        row = {
            **self._options,
            "rids": self._request.rid,
            "http_worker_ipcs": self._request.http_worker_ipc,
            "finished_reasons": self.steps.finish_reason,
            "output_ids": _ids(tokens),
            "decode_ids": _ids(self._context + tokens if first else tokens),
            "decoded_texts": "",
            "read_offsets": len(self._context),
            "prompt_tokens": len(self._request.input_ids),
            "completion_tokens": len(self.steps.sent),
            **dict.fromkeys(("cached_tokens", "reasoning_tokens", "retraction_counts"), 0),
        }
        batch = {name: [row[name]] for name in row if name in _FIELDS}
        if "output_ids_flat" in _FIELDS:
            batch |= self._flat_fields(tokens, first)
        return _build(io_struct.BatchTokenIDOutput, None, **batch)

    def _flat_fields(self, tokens: list[int], first: bool) -> dict[str, Any]:
        """From 1.0, a batch's ids share one array, and a request's options are sent once."""
        from sglang.srt.managers.incremental_detokenize import DetokenizeHeader

        header = DetokenizeHeader(
            prompt_tail_ids=_ids(self._context),
            http_worker_ipc=self._request.http_worker_ipc,
            **self._options,
        )
        statistics = _build(
            io_struct.RequestOutputStats,
            0,
            prompt_tokens=len(self._request.input_ids),
            cached_tokens_details=None,
            time_stats=None,
        )
        return {
            "output_ids_flat": _ids(tokens),
            "output_ids_offsets": [0, len(tokens)],
            "detokenize_headers": [header if first else None],
            "request_stats": [statistics],
        }


def _ids(tokens: list[int]) -> Any:
    return tokens if dataclasses.is_dataclass(io_struct.BatchTokenIDOutput) else array("q", tokens)


def _build(message_class: type, filler: object, **known: Any) -> Any:
    """A message with `filler` in each field that this release requires and we do not know."""
    fields = inspect.signature(message_class).parameters.values()
    required = {field.name: filler for field in fields if field.default is field.empty}
    return message_class(**required | known)
