"""Writes a dense Granite 4.0 model as a GGUF file: `granite_gguf.py FOLDER FILE`."""

import json
import sys
from pathlib import Path

import gguf
import numpy

folder = Path(sys.argv[1])
config = json.loads((folder / "config.json").read_text())
heads, key_heads = config["num_attention_heads"], config["num_key_value_heads"]

writer = gguf.GGUFWriter(sys.argv[2], "granite")
writer.add_block_count(config["num_hidden_layers"])
writer.add_context_length(config["max_position_embeddings"])
writer.add_embedding_length(config["hidden_size"])
writer.add_feed_forward_length(config["shared_intermediate_size"])
writer.add_head_count(heads)
writer.add_head_count_kv(key_heads)
writer.add_rope_freq_base(config["rope_theta"])
writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
writer.add_attention_scale(config["attention_multiplier"])
writer.add_embedding_scale(config["embedding_multiplier"])
writer.add_residual_scale(config["residual_multiplier"])
writer.add_logit_scale(config["logits_scaling"])

tokenizer = json.loads((folder / "tokenizer.json").read_text())
added = {each["id"]: each["content"] for each in tokenizer["added_tokens"]}
words = {number: word for word, number in tokenizer["model"]["vocab"].items()} | added
numbers = range(config["vocab_size"])
writer.add_tokenizer_model("gpt2")
writer.add_tokenizer_pre("dbrx")
writer.add_token_list([words[number] for number in numbers])
# All added tokens are made special, which the server drops from its text unless it is told not to.
kinds = gguf.TokenType
writer.add_token_types([kinds.CONTROL if n in added else kinds.NORMAL for n in numbers])
merges = tokenizer["model"]["merges"]
writer.add_token_merges([each if isinstance(each, str) else " ".join(each) for each in merges])
writer.add_bos_token_id(config["bos_token_id"])
writer.add_eos_token_id(config["eos_token_id"])
writer.add_add_bos_token(False)
writer.add_chat_template((folder / "chat_template.jinja").read_text())

data = numpy.memmap(folder / "model.safetensors", mode="r")
start = 8 + int.from_bytes(data[:8], "little")
index = json.loads(bytes(data[8:start]))


def tensor(name):
    entry = index[f"model.{name}.weight"]
    first, last = entry["data_offsets"]
    halves = data[start + first : start + last].view(numpy.uint16)  # bfloat16
    return (halves.astype(numpy.uint32) << 16).view(numpy.float32).reshape(entry["shape"])


def add(name, values):
    writer.add_tensor(f"{name}.weight", values.astype("f2" if values.ndim > 1 else "f4"))


def in_pairs(values, count):
    """llama.cpp rotates neighboring dimensions, where transformers rotates a head's two halves."""
    return values.reshape(count, 2, -1, values.shape[1]).swapaxes(1, 2).reshape(values.shape)


add("token_embd", tensor("embed_tokens"))
add("output_norm", tensor("norm"))
for number in range(config["num_hidden_layers"]):
    layer, block = f"layers.{number}", f"blk.{number}"
    gate, up = numpy.split(tensor(f"{layer}.shared_mlp.input_linear"), 2)
    add(f"{block}.attn_norm", tensor(f"{layer}.input_layernorm"))
    add(f"{block}.attn_q", in_pairs(tensor(f"{layer}.self_attn.q_proj"), heads))
    add(f"{block}.attn_k", in_pairs(tensor(f"{layer}.self_attn.k_proj"), key_heads))
    add(f"{block}.attn_v", tensor(f"{layer}.self_attn.v_proj"))
    add(f"{block}.attn_output", tensor(f"{layer}.self_attn.o_proj"))
    add(f"{block}.ffn_norm", tensor(f"{layer}.post_attention_layernorm"))
    add(f"{block}.ffn_gate", gate)
    add(f"{block}.ffn_up", up)
    add(f"{block}.ffn_down", tensor(f"{layer}.shared_mlp.output_linear"))

writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
writer.close()
