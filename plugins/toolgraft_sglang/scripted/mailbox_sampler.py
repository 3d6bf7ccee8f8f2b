"""Makes SGLang's own scheduler generate what the mailbox asks for, for `compat --model`.

The scheduler runs a tiny model with random weights and masks its logits as usual. Just before
sampling, every token but the scripted one is masked too. So grammars, stop strings, logprobs and
token counts are SGLang's own.
"""

from functools import cache
from types import ModuleType
from typing import Any

from toolgraft.adapter import let_server_catch_up, when_imported, wrap
from toolgraft_tools.scripted import Generation, TokenGenerator

_GRAMMARS = ("json_schema", "structural_tag", "ebnf", "regex")

_batch: list[Generation] = []


def sample_from_mailbox() -> None:
    when_imported("sglang.srt.managers.scheduler", _wrap_scheduler)
    when_imported("sglang.srt.layers.sampler", _wrap_sampler)
    when_imported("sglang.srt.constrained.xgrammar_backend", _mask_on_the_cpu)


def _wrap_scheduler(module: ModuleType) -> None:
    @wrap(module.Scheduler, "run_batch")
    def note_batch(run: Any, self: Any, batch: Any, *args: Any, **kwargs: Any) -> Any:
        for request in batch.reqs:
            if not hasattr(request, "toolgraft_generation"):
                request.toolgraft_generation = _begin(self.tokenizer, request)
        _batch[:] = (request.toolgraft_generation for request in batch.reqs)
        return run(self, batch, *args, **kwargs)


def _begin(tokenizer: Any, request: Any) -> Generation:
    parameters = request.sampling_params
    names = getattr(parameters, "__struct_fields__", None) or vars(parameters)
    sampling = {name: getattr(parameters, name) for name in names}
    grammar = {name: sampling.pop(name) for name in _GRAMMARS}
    stops = {
        tokenizer.eos_token_id,
        *(request.eos_token_ids or ()),
        *(parameters.stop_token_ids or ()),
        *(getattr(tokenizer, "additional_stop_token_ids", None) or ()),
    }
    return _generator(tokenizer).begin(request.origin_input_ids, stops - {None}, sampling, grammar)


_generator = cache(TokenGenerator)


def _wrap_sampler(module: ModuleType) -> None:
    @wrap(module.Sampler, "forward")
    def force(sample: Any, self: Any, output: Any, *args: Any, **kwargs: Any) -> Any:
        let_server_catch_up()
        for logits, generation in zip(output.next_token_logits, _batch, strict=True):
            token = generation.next_token(logits.isfinite().numpy())
            logits.fill_(-float("inf"))[token] = 0
        return sample(self, output, *args, **kwargs)


def _mask_on_the_cpu(module: ModuleType) -> None:
    """Older releases have only GPU kernels for this."""
    from xgrammar import apply_token_bitmask_inplace

    module.XGrammarGrammar.apply_vocab_mask = staticmethod(
        lambda logits, vocab_mask: apply_token_bitmask_inplace(logits, vocab_mask)
    )
