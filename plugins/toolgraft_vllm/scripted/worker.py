"""A worker without a model: each request carries the tokens of its own response."""

from dataclasses import fields
from typing import Any
from urllib.parse import urlencode

from vllm.v1.outputs import ModelRunnerOutput
from vllm.v1.worker import worker_base

from toolgraft.adapter import let_server_catch_up, read_script


class ScriptedWorker(worker_base.WorkerBase):
    def init_device(self) -> None:
        self._scripts: dict[str, Any] = {}
        self._batch: list[str] = []
        self._sent: dict[str, int] = {}

    def execute_model(self, scheduler_output: Any) -> Any:
        for finished in scheduler_output.finished_req_ids:
            self._scripts.pop(finished, None)
            self._sent.pop(finished, None)
        for new in scheduler_output.scheduled_new_reqs:
            self._scripts[new.req_id] = self._script(new)
        self._batch = list(scheduler_output.num_scheduled_tokens)
        # None makes vLLM work out its grammar masks, and then call sample_tokens.
        return None if self._batch else self._output([])

    def sample_tokens(self, grammar_output: Any) -> Any:
        if grammar_output is not None:
            self._log_masks(grammar_output)
        # A step's outputs travel together, so one request that goes on stands for all.
        going_on = [
            (request, self._sent[request]) for request in self._batch if request in self._sent
        ]
        let_server_catch_up(urlencode(going_on[:1]))
        steps = {request: self._scripts[request].popleft() for request in self._batch}
        self._sent = {request: self._sent.get(request, 0) + len(x) for request, x in steps.items()}
        return self._output(list(steps.values()))

    def _script(self, request: Any) -> Any:
        return read_script(request.sampling_params.extra_args, request.prompt_token_ids)

    def _log_masks(self, grammar_output: Any) -> None:
        """A script ignores grammar masks, so log them for the tests to check."""
        requests, masks = (
            grammar_output.structured_output_request_ids,
            grammar_output.grammar_bitmask,
        )
        for request, mask in zip(requests, masks, strict=False):
            forbidden = ~int.from_bytes(mask.tobytes(), "little") % 2 ** (8 * mask.nbytes)
            refused = forbidden >> self._scripts[request][0][0] & 1
            print(f"mask of {request}: forbids {forbidden.bit_count()}, the next one: {refused}")

    def _output(self, steps: list[list[int]], logprobs: Any = None) -> Any:
        known = {
            "req_ids": self._batch,
            "req_id_to_index": {request: index for index, request in enumerate(self._batch)},
            "sampled_token_ids": steps,
            "prompt_logprobs_dict": {},
            "logprobs": logprobs,
            "pooler_output": None,
        }
        in_release = {field.name for field in fields(ModelRunnerOutput)}
        return ModelRunnerOutput(**{name: known[name] for name in known.keys() & in_release})

    # vLLM calls these as it starts.

    def get_supported_tasks(self) -> tuple[str, ...]:
        return ("generate",)

    def get_supported_kv_cache_layouts(self) -> list[str]:
        return ["LBNHC"]

    def determine_available_memory(self) -> int:
        return 0

    def compile_or_warm_up_model(self) -> Any:
        times = getattr(worker_base, "CompilationTimes", None)
        return times(0, 0) if times else 0

    def _no_layers(self) -> dict[str, Any]:
        return {}

    def _nothing(self, *args: Any, **kwargs: Any) -> None:
        return None

    get_kv_cache_spec = get_kv_cache_layer_configs = _no_layers
    load_model = initialize_cache = initialize_from_config = set_kv_cache_layout = _nothing
    reset_mm_cache = reset_encoder_cache = _nothing
    take_draft_token_ids = get_kv_connector_handshake_metadata = _nothing
