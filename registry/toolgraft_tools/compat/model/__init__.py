"""`compat --model`: compares stock and toolgraft on a model's real tokenizer and template."""
