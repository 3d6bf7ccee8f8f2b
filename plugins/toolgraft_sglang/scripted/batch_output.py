"""Builds the messages that SGLang's detokenizer expects from its scheduler."""

import dataclasses
import inspect
from array import array
from collections.abc import Callable, Iterable
from functools import cache
from itertools import accumulate
from typing import Any

from sglang.srt.managers import io_struct

from toolgraft_sglang.scripted.steps import Steps

_CONTEXT_TOKENS = 5
_DECODING_OPTIONS = ("skip_special_tokens", "spaces_between_special_tokens", "no_stop_trim")
_FIELDS = inspect.signature(io_struct.BatchTokenIDOutput).parameters
# From 1.0, a batch's ids share one array, and a request's options are sent once.
_IS_FLAT = "output_ids_flat" in _FIELDS


class ScriptedRequest:
    def __init__(self, request: Any, decode: Callable[[list[int]], str]) -> None:
        self.steps = Steps(request, decode)
        self._request = request
        self._context = list(request.input_ids[-_CONTEXT_TOKENS:])
        self._options = {name: getattr(request.sampling_params, name) for name in _DECODING_OPTIONS}

    def next_row(self) -> dict[str, Any]:
        first, tokens = not self.steps.sent, self.steps.take()
        return {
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
            **(self._flat_fields(first) if _IS_FLAT else {}),
        }

    def _flat_fields(self, first: bool) -> dict[str, Any]:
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
        return {"detokenize_headers": header if first else None, "request_stats": statistics}


def next_output(requests: Iterable[ScriptedRequest]) -> Any:
    """One step of each request, in one batch."""
    rows = [request.next_row() for request in requests]
    batch: dict[str, Any] = {
        name: [row[name] for row in rows] for name in rows[0] if name in _FIELDS
    }
    if _IS_FLAT:
        steps = [row["output_ids"] for row in rows]
        batch["output_ids_flat"] = _ids([token for step in steps for token in step])
        batch["output_ids_offsets"] = list(accumulate(map(len, steps), initial=0))
    return _build(io_struct.BatchTokenIDOutput, None, **batch)


def _ids(tokens: list[int]) -> Any:
    return tokens if dataclasses.is_dataclass(io_struct.BatchTokenIDOutput) else array("q", tokens)


def _build(message_class: type, filler: object, **known: Any) -> Any:
    """A message with `filler` in each field that this release requires and we do not know."""
    return message_class(**dict.fromkeys(_required_fields(message_class), filler) | known)


@cache
def _required_fields(message_class: type) -> list[str]:
    fields = inspect.signature(message_class).parameters.values()
    return [field.name for field in fields if field.default is field.empty]
