"""Compiles structural tags with this engine's xgrammar, tries texts, and takes random walks.

Each job has a `tag` and `texts`, and may ask for `walks`. Its tokens are those of the tokenizer in
`model`, or else single characters and its `markers`.
"""

import json
import random
import re
import sys
from functools import cache
from pathlib import Path

import numpy as np
import xgrammar
from transformers import AutoTokenizer

CHARACTERS = [*map(chr, range(32, 127)), "\n", "\t", "é", "日", "😀", "｜", "▁"]
ENDINGS = ['"', "'", "}", "]", ")", ","]
LONGEST_WALK = 1500


class Made:
    """Markers and endings are frequent, so that walks end, and put markers wherever they can."""

    def __init__(self, markers, texts):
        self.tokens = [*dict.fromkeys([*CHARACTERS, *"".join(texts), *markers]), "<stop>"]
        self.stop = len(self.tokens) - 1
        info = xgrammar.TokenizerInfo(self.tokens, stop_token_ids=[self.stop])
        self.compiler = xgrammar.GrammarCompiler(info, max_threads=1)
        self.weights = np.array([8 if t in markers or t in ENDINGS else 1 for t in self.tokens])
        self.weights[self.stop] = 20

    def encode(self, text):
        return [self.tokens.index(character) for character in text]

    def decode(self, ids):
        return "".join(self.tokens[id] for id in ids)


class Real:
    def __init__(self, model, markers):
        self.tokenizer, info, self.compiler = load(model)
        self.stop = self.tokenizer.eos_token_id
        self.weights = np.ones(info.vocab_size)
        for text in (*markers, *ENDINGS):
            self.weights[self.encode(text)] = info.vocab_size / 20
        self.weights[self.stop] = info.vocab_size

    def encode(self, text):
        return self.tokenizer.encode(text, add_special_tokens=False)

    def decode(self, ids):
        return self.tokenizer.decode(ids, clean_up_tokenization_spaces=False)


@cache
def load(model):
    tokenizer = AutoTokenizer.from_pretrained(model)
    info = xgrammar.TokenizerInfo.from_huggingface(tokenizer, vocab_size=len(tokenizer))
    return tokenizer, info, xgrammar.GrammarCompiler(info, max_threads=1)


def accepts(grammar, vocabulary, text):
    matcher = xgrammar.GrammarMatcher(grammar)
    return all(map(matcher.accept_token, [*vocabulary.encode(text), vocabulary.stop]))


def walk(grammar, vocabulary, seed):
    """None if it does not end in time."""
    matcher, size = xgrammar.GrammarMatcher(grammar), len(vocabulary.weights)
    mask, chance, ids = xgrammar.allocate_token_bitmask(1, size), random.Random(seed), []
    bits = mask.numpy().view(np.uint8)
    while len(ids) < LONGEST_WALK:
        matcher.fill_next_token_bitmask(mask)
        totals = np.cumsum(np.unpackbits(bits, bitorder="little")[:size] * vocabulary.weights)
        if not totals[-1]:
            return {"dead end": vocabulary.decode(ids)}
        token = int(totals.searchsorted(chance.random() * totals[-1], side="right"))
        if token == vocabulary.stop:
            return vocabulary.decode(ids)
        assert matcher.accept_token(token)
        ids.append(token)
    return None


def run(job):
    markers, texts = job.get("markers", []), job.get("texts", [])
    # Some closers are several markers long, and a walk would rarely spell them by chance.
    ends = re.findall(r'"end": ("(?:[^"\\]|\\.){2,}")', json.dumps(job["tag"]))
    markers = list(dict.fromkeys([*markers, *map(json.loads, ends)]))
    vocabulary = Real(job["model"], markers) if "model" in job else Made(markers, texts)
    try:
        grammar = vocabulary.compiler.compile_structural_tag(json.dumps(job["tag"]))
    except Exception as error:
        return {"error": str(error)}
    return {
        "accepted": [accepts(grammar, vocabulary, text) for text in texts],
        "walks": [walk(grammar, vocabulary, seed) for seed in range(job.get("walks", 0))],
    }


jobs = json.loads(Path(sys.argv[2]).read_text())
Path(sys.argv[1]).write_text(json.dumps({name: run(job) for name, job in jobs.items()}))
