"""A worker for `compat --model`: it generates what the mailbox asks for, in real tokens."""

from typing import Any

import numpy
from vllm.tokenizers import cached_tokenizer_from_config
from vllm.v1.outputs import LogprobsLists

from toolgraft.adapter import let_server_catch_up
from toolgraft_tools.scripted import Generation, TokenGenerator
from toolgraft_vllm.scripted.worker import ScriptedWorker


class MailboxWorker(ScriptedWorker):
    def init_device(self) -> None:
        super().init_device()
        self._generator = TokenGenerator(cached_tokenizer_from_config(self.model_config))

    def _script(self, request: Any) -> Generation:
        parameters = request.sampling_params
        sampling = {name: getattr(parameters, name) for name in parameters.__struct_fields__}
        grammar = sampling.pop("structured_outputs")
        stops = parameters.all_stop_token_ids
        return self._generator.begin(
            request.prompt_token_ids, stops, sampling, vars(grammar) if grammar else {}
        )

    def sample_tokens(self, grammar_output: Any) -> Any:
        masks = {}
        if grammar_output is not None:
            bits = grammar_output.grammar_bitmask.view(numpy.uint8)
            size = self.model_config.get_vocab_size()
            rows = numpy.unpackbits(bits, axis=1, count=size, bitorder="little").view(bool)
            masks = dict(zip(grammar_output.structured_output_request_ids, rows, strict=False))
        let_server_catch_up()
        steps = [[self._scripts[request].next_token(masks.get(request))] for request in self._batch]
        # Each token is certain, and is its own only alternative.
        count = len(steps)
        logprobs = LogprobsLists(
            numpy.array(steps), numpy.zeros((count, 1)), numpy.ones(count, int)
        )
        return self._output(steps, logprobs)
