"""`compat --model`: stock beside toolgraft, over one model's real tokenizer and chat template."""
