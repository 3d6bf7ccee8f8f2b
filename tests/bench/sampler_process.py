"""Samples a real model's next token, for `strict_calls.py`. It runs in an engine's environment.

The noise depends only on the seed and the position. So every server gets the same tokens for a seed
until its grammar forbids one, and each prefix is computed once.
"""

import sys
from copy import deepcopy
from multiprocessing.connection import Listener
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM

folder, socket, temperature = sys.argv[1], Path(sys.argv[2]), float(sys.argv[3])
model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
logits_after, prompts, last = {}, {}, ((), None)


@torch.inference_mode()
def logits(ids):
    global last
    if ids not in logits_after:
        known, past = last
        if ids[:-1] != known:
            known = next((each for each in prompts if ids[: len(each)] == each), ())
            past = deepcopy(prompts.get(known))
        inputs = model.prepare_inputs_for_generation(
            torch.tensor([ids[len(known) :]]),
            past_key_values=past,
            cache_position=torch.arange(len(known), len(ids)),
            use_cache=True,
        )
        output = model(**inputs)
        last, logits_after[ids] = (ids, output.past_key_values), output.logits[0, -1].half()
        if not known:
            prompts[ids] = deepcopy(output.past_key_values)
    return logits_after[ids].float()


def sample(ids, mask):
    seed = int(socket.with_name("seed").read_text())
    scores = logits(tuple(ids)) / temperature
    chance = torch.Generator().manual_seed(seed * 100_000 + len(ids))
    scores -= torch.empty_like(scores).exponential_(generator=chance).log()
    if mask is not None:
        allowed = torch.frombuffer(bytearray(mask), dtype=torch.bool)[: len(scores)]
        scores = scores[: len(allowed)].masked_fill(~allowed, -torch.inf)
    return int(scores.argmax())


with Listener(str(socket)) as listener:
    while True:
        with listener.accept() as worker:
            worker.send(sample(*worker.recv()))
