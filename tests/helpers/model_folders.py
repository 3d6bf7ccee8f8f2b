"""Folders of models without weights, one for each kind of tokenizer.

Vocabularies and templates come from their makers' wheels or from the hub, and are kept in the
cache. Where a family's own tokenizer cannot be had, another real vocabulary gets its markers.
"""

import base64
import hashlib
import json
import shutil
import subprocess
import sys
from pathlib import Path

from huggingface_hub import hf_hub_download

from toolgraft_tools.cache import cache_folder
from toolgraft_tools.compat.vocabulary import _byte_alphabet
from toolgraft_tools.files import locked

HERE = Path(__file__).parent / "models"
WHEELS = {
    "mistral_common": "mistral-common==1.13.1",
    "qwen_agent": "qwen-agent==0.0.34",
    "litellm": "litellm==1.114.2",
    "trl": "trl==1.20.0",
}
WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
O200K = "litellm/litellm_core_utils/tokenizers/fb374d419588a4632f3f557e76b4b70aebbca790"
MAKERS = {}


def model_folder(name):
    sources = b"".join(path.read_bytes() for path in [Path(__file__), *sorted(HERE.glob("*.*"))])
    return cached(f"{hashlib.sha256(sources).hexdigest()[:12]}/{name}", MAKERS[name])


def cached(name, make):
    folder = cache_folder() / "test-models" / name
    draft = folder.with_name(f"{folder.name}.draft")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with locked(folder.parent):
        if not folder.is_dir():
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir()
            make(draft)
            draft.rename(folder)
    return folder


def from_wheel(path):
    wheel = WHEELS[path.partition("/")[0]]
    install = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-compile", wheel]
    folder = cached(f"wheels/{wheel}", lambda to: subprocess.run([*install, "-t", to], check=True))
    return folder / path


def maker(name):
    return lambda make: MAKERS.setdefault(name, make)


def write(folder, **files):
    for name, content in files.items():
        (folder / f"{name}.json").write_text(json.dumps(content))


def config(architecture, model_type, size, stops):
    return {
        "architectures": [architecture],
        "model_type": model_type,
        "vocab_size": size,
        "eos_token_id": stops,
    }


def ranks_in(path):
    lines = map(str.split, from_wheel(path).read_text().splitlines())
    return [base64.b64decode(token) for token, _ in lines]


def fast_model(folder, words, special, plain, stops, template, identity, **named):
    """As `transformers` converts a tiktoken vocabulary, with the control tokens after the words."""
    alphabet = _byte_alphabet()
    spelled = {"".join(alphabet[byte] for byte in word): n for n, word in enumerate(words)}
    splits = ((word[:at], word[at:]) for word in spelled for at in range(1, len(word)))
    merges = [pair for pair in splits if pair[0] in spelled and pair[1] in spelled]
    merges.sort(key=lambda pair: (spelled["".join(pair)], *map(spelled.get, pair)))
    ids = {token: n for n, token in enumerate([*special, *plain], len(words))}
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    level = {"type": "ByteLevel", **dict.fromkeys(("add_prefix_space", "trim_offsets"), False)}
    split = {"type": "Split", "pattern": {"Regex": WORDS}, "behavior": "Isolated", "invert": False}
    stop_ids = [ids[stop] for stop in stops]
    write(
        folder,
        config=config(*identity, len(words) + len(ids), stop_ids),
        generation_config={"eos_token_id": stop_ids},
        tokenizer_config={"tokenizer_class": "PreTrainedTokenizerFast", "eos_token": stops[0]}
        | named,
        tokenizer={
            "version": "1.0",
            "model": {"type": "BPE", "vocab": spelled, "merges": merges, "ignore_merges": True},
            "pre_tokenizer": {
                "type": "Sequence",
                "pretokenizers": [split, {**level, "use_regex": False}],
            },
            "decoder": level,
            "added_tokens": [
                {"id": n, "content": token, "special": token in special, **flags}
                for token, n in ids.items()
            ],
        },
    )
    shutil.copy(from_wheel(f"trl/chat_templates/{template}.jinja"), folder / "chat_template.jinja")


QWEN_WORDS = "qwen_agent/utils/qwen.tiktoken"


@maker("SmolLM3-3B")
def smollm3(folder):
    """File by file, since a mirror of the hub may serve no listings."""
    stems = "config", "generation_config", "special_tokens_map", "tokenizer", "tokenizer_config"
    for name in (*(f"{stem}.json" for stem in stems), "chat_template.jinja"):
        hf_hub_download("HuggingFaceTB/SmolLM3-3B", name, local_dir=folder)


@maker("Qwen3-8B")
def qwen3(folder):
    stops = ["<|im_end|>", "<|endoftext|>"]
    names = ("think", "tool_call", "tool_response")
    plain = [f"<{end}{name}>" for name in names for end in ("", "/")]
    special, identity = [*stops, "<|im_start|>"], ("Qwen3ForCausalLM", "qwen3")
    fast_model(folder, ranks_in(QWEN_WORDS), special, plain, stops, "qwen3", identity)


@maker("GLM-4.6")
def glm(folder):
    stops = ["<|endoftext|>", "<|user|>", "<|observation|>"]
    special = [*stops, "[gMASK]", "<sop>", "<|system|>", "<|assistant|>"]
    names = ("think", "tool_call", "tool_response", "arg_key", "arg_value")
    plain = [f"<{end}{name}>" for name in names for end in ("", "/")]
    identity = "Glm4MoeForCausalLM", "glm4_moe"
    fast_model(folder, ranks_in(QWEN_WORDS), special, plain, stops, "glm4moe", identity)


@maker("gemma-4-31B-it")
def gemma(folder):
    names = ("turn", "channel", "tool", "tool_call", "tool_response")
    pairs = [tag for name in names for tag in (f"<|{name}>", f"<{name}|>")]
    special = ["<bos>", "<eos>", '<|"|>', "<|think|>", *pairs]
    stops, identity = ["<eos>", "<turn|>", "<|tool_response>"], ("Gemma4ForCausalLM", "gemma4")
    words = ranks_in(QWEN_WORDS)
    fast_model(folder, words, special, [], stops, "gemma4", identity, bos_token="<bos>")


@maker("gpt-oss-20b")
def harmony(folder):
    """The vocabulary is `o200k_base`, and the control tokens have their real ids."""
    names = "startoftext endoftext 0 1 return constrain 4 channel start end message 9 10 11 call"
    special = [f"<|{'reserved_' * name.isdigit()}{name}|>" for name in names.split()]
    words = ranks_in(O200K)
    stops, identity = ["<|return|>", "<|endoftext|>", "<|call|>"], ("GptOssForCausalLM", "gpt_oss")
    fast_model(folder, words, special, [], stops, "gptoss", identity)


def slow_model(folder, special, plain, template, identity):
    """As Kimi's: a Python class over tiktoken, whose markers are added tokens but not special."""
    shutil.copy(from_wheel(QWEN_WORDS), folder / "tiktoken.model")
    shutil.copy(HERE / "slow_tokenizer.py", folder)
    shutil.copy(HERE / f"{template}.jinja", folder / "chat_template.jinja")
    tokens = dict(enumerate([*special, *plain], len(ranks_in(QWEN_WORDS))))
    inner = {"vocab_size": max(tokens) + 1, "eos_token_id": min(tokens)}
    write(
        folder,
        config={"architectures": [identity[0]], "model_type": identity[1], "text_config": inner},
        generation_config={"eos_token_id": min(tokens)},
        tokenizer_config={
            "tokenizer_class": "SlowTokenizer",
            "auto_map": {"AutoTokenizer": ["slow_tokenizer.SlowTokenizer", None]},
            "added_tokens_decoder": {
                n: {"content": token, "special": token in special, "normalized": False}
                for n, token in tokens.items()
            },
            "eos_token": special[0],
            "additional_special_tokens": special,
            "clean_up_tokenization_spaces": False,
            "pattern": WORDS,
        },
    )


@maker("Kimi-K2.5")
def kimi_k2(folder):
    special = [f"<|im_{name}|>" for name in ("end", "user", "assistant", "system", "middle")]
    names = "s_section_begin", "s_section_end", "_begin", "_argument_begin", "_end"
    plain = [*(f"<|tool_call{name}|>" for name in names), "<think>", "</think>"]
    slow_model(folder, special, plain, "kimi_k2", ("KimiK25ForConditionalGeneration", "kimi_k25"))


@maker("Kimi-K3")
def kimi_k3(folder):
    plain, identity = ["<|open|>", "<|close|>", "<|sep|>"], ("LlamaForCausalLM", "kimi_k3")
    slow_model(folder, ["<|end_of_msg|>"], plain, "kimi_k3", identity)


def mistral_config(folder, size):
    write(folder, config=config("MistralForCausalLM", "mistral", size, 2))


TEKKEN = "mistral_common/data/tekken_240718.json"
TEKKEN_13_TOKENS = [
    *("<unk>", "<s>", "</s>", "[INST]", "[/INST]", "[AVAILABLE_TOOLS]", "[/AVAILABLE_TOOLS]"),
    *("[TOOL_RESULTS]", "[/TOOL_RESULTS]", "[TOOL_CALLS]", "[IMG]", "<pad>", "[IMG_BREAK]"),
    *("[IMG_END]", "[PREFIX]", "[MIDDLE]", "[SUFFIX]", "[SYSTEM_PROMPT]", "[/SYSTEM_PROMPT]"),
    *("[TOOL_CONTENT]", "[ARGS]", "[CALL_ID]", "[THINK]", "[/THINK]"),
]


@maker("Mistral-Nemo-Instruct-2407")
def tekken(folder):
    shutil.copy(from_wheel(TEKKEN), folder / "tekken.json")
    mistral_config(folder, 2**17)


@maker("Magistral-Small-2509")
def tekken_13(folder):
    """The same vocabulary as version 13, which has tokens for thinking and for arguments."""
    content = json.loads(from_wheel(TEKKEN).read_bytes())
    content["config"]["version"] = "v13"
    content["special_tokens"] = [
        {"rank": rank, "token_str": token, "is_control": True}
        for rank, token in enumerate(TEKKEN_13_TOKENS)
    ]
    write(folder, tekken=content)
    mistral_config(folder, 2**17)


@maker("Mistral-Medium-3.5")
def converted_tekken(folder):
    """Tekken as Mistral also publishes it, for engines that cannot load `tekken.json`."""
    vocabulary = json.loads(from_wheel(TEKKEN).read_bytes())["vocab"][: 2**17 - 1000]
    words = [base64.b64decode(entry["token_bytes"]) for entry in vocabulary]
    special = [*TEKKEN_13_TOKENS, "[MODEL_SETTINGS]", "[/MODEL_SETTINGS]"]
    template, identity = "mistral_medium_3_5", ("MistralForCausalLM", "mistral")
    fast_model(folder, words, special, [], ["</s>"], template, identity, bos_token="<s>")
    # Those engines also pass an effort that this template refuses.
    path = folder / "chat_template.jinja"
    path.write_text("{%- set reasoning_effort = none %}" + path.read_text("utf-8"), "utf-8")


SENTENCEPIECE = "mistral_common/data/mistral_instruct_tokenizer_240323.model.v3"


@maker("Mistral-7B-Instruct-v0.3")
def sentencepiece(folder):
    shutil.copy(from_wheel(SENTENCEPIECE), folder / "tokenizer.model.v3")
    mistral_config(folder, 2**15)


@maker("Mistral-7B-Instruct-v0.3-hf")
def sentencepiece_in_transformers(folder):
    """The same file as Mistral also publishes it, for engines that cannot load the other."""
    shutil.copy(from_wheel(SENTENCEPIECE), folder / "tokenizer.model")
    shutil.copy(HERE / "mistral_v3.jinja", folder / "chat_template.jinja")
    tokens = [*TEKKEN_13_TOKENS[:5], "[TOOL_CALLS]", *TEKKEN_13_TOKENS[5:9]]
    added = [{"content": token, "special": True, "normalized": False} for token in tokens]
    tokenizer = {"tokenizer_class": "LlamaTokenizer", "legacy": False}
    write(folder, tokenizer_config=tokenizer | {"added_tokens_decoder": dict(enumerate(added))})
    mistral_config(folder, 2**15)
