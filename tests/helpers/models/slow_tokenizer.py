"""A tokenizer of Kimi's kind. It runs inside an engine, as a model's own code."""

import tiktoken
from tiktoken.load import load_tiktoken_bpe
from transformers import PreTrainedTokenizer
from transformers.convert_slow_tokenizer import bytes_to_unicode

LETTERS = bytes_to_unicode()
BYTES = {letter: byte for byte, letter in LETTERS.items()}


class SlowTokenizer(PreTrainedTokenizer):
    vocab_files_names = {"vocab_file": "tiktoken.model"}  # noqa: RUF012

    def __init__(self, vocab_file, pattern, **kwargs):
        ranks = load_tiktoken_bpe(vocab_file)
        added = {str(token): n for n, token in kwargs["added_tokens_decoder"].items()}
        self.model = tiktoken.Encoding(
            "slow", pat_str=pattern, mergeable_ranks=ranks, special_tokens=added
        )
        self.ids = {"".join(map(LETTERS.get, word)): n for word, n in ranks.items()} | added
        self.tokens = {n: token for token, n in self.ids.items()}
        super().__init__(**kwargs)

    @property
    def vocab_size(self):
        return len(self.ids)

    def get_vocab(self):
        return self.ids

    def _tokenize(self, text, **kwargs):
        return [self.tokens[n] for n in self.model.encode(text, allowed_special="all")]

    def _convert_token_to_id(self, token):
        return self.ids.get(token)

    def _convert_id_to_token(self, index):
        return self.tokens.get(index)

    def convert_tokens_to_string(self, tokens):
        return bytes(map(BYTES.get, "".join(tokens))).decode(errors="replace")
