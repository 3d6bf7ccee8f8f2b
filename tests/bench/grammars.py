"""What a structural tag costs: ours beside vLLM 0.35.0's own, under that release's xgrammar.

python tests/bench/grammars.py [FORMAT...]

Times are CPU time on one thread, the best of alternating rounds. Each compile starts cold.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import toolgraft

# Our format, vLLM's name for its grammar, and a tokenizer.
PEERS = [
    ("hermes", "hermes", "Qwen3-8B"),
    ("qwen3_xml", "qwen_3_coder", "Qwen3-8B"),
    ("glm47", "glm_4_7", "GLM-4.6"),
    ("kimi_k2", "kimi", "Qwen3-8B"),
    ("deepseek_v32", "deepseek_v3_2", "Qwen3-8B"),
    ("llama3_json", "llama", "Qwen3-8B"),
]
VERBS = ["get", "list", "create", "delete", "update", "search", "send", "read", "move", "run"]
NOUNS = ["file", "issue", "user", "mail", "event", "order", "page", "job", "note", "table"]
PROSE = "I will look that up for you now, and then tell you what I have found about it."
ROUNDS = 5


def tools(count):
    def tool(number):
        noun = NOUNS[number // 10]
        name = f"{VERBS[number % 10]}_{noun}"
        properties = {
            f"{noun}_id": {"type": "string", "description": f"Which {noun} to {name}."},
            "text": {"type": "string", "description": "What to say."},
            "limit": {"type": "integer", "description": "How many at most."},
            "mode": {"type": "string", "enum": ["fast", name]},
        }
        schema = {"type": "object", "properties": properties, "required": [f"{noun}_id"]}
        return {
            "type": "function",
            "function": {"name": name, "parameters": schema, "strict": True},
        }

    return [tool(number) for number in range(count)]


def best(work, rounds):
    times = []
    for _ in range(rounds):
        start = time.process_time()
        result = work()
        times.append(time.process_time() - start)
    return min(times), result


def inside(models):
    import xgrammar
    from transformers import AutoTokenizer
    from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionToolsParam
    from vllm.tool_parsers.structural_tag_registry import get_model_structural_tag

    def costs(tag, info, ids):
        def compile_cold():
            return xgrammar.GrammarCompiler(info, max_threads=1).compile_structural_tag(tag)

        def decode():
            matcher = xgrammar.GrammarMatcher(grammar)
            for token in ids:
                matcher.fill_next_token_bitmask(mask)
                assert matcher.accept_token(token)

        mask = xgrammar.allocate_token_bitmask(1, info.vocab_size)
        compiling, grammar = best(compile_cold, 1)
        return compiling * 1e3, best(decode, 10)[0] / len(ids) * 1e6

    arguments = json.dumps({"file_id": "a/b.txt", "text": PROSE * 3, "limit": 25, "mode": "fast"})
    calls = [toolgraft.ToolCall("", "send_file", arguments)]
    print("| Format | Tools | Choice | Compile, ms: vLLM | ours | Mask, µs: vLLM | ours |")
    print("|---|--:|---|--:|--:|--:|--:|")
    for format, peer, _ in PEERS:
        if format not in models:
            continue
        tokenizer = AutoTokenizer.from_pretrained(models[format])
        info = xgrammar.TokenizerInfo.from_huggingface(tokenizer)
        for count, choice in ((10, "auto"), (10, "required"), (100, "auto")):
            offered = [ChatCompletionToolsParam(**each) for each in tools(count)]
            theirs = get_model_structural_tag(peer, offered, choice, reasoning=False)
            ours = toolgraft.structural_tag(format, tools(count), choice, "off")
            text = toolgraft.render(toolgraft.Message(tool_calls=calls), format)
            if format == "deepseek_v32":  # vLLM's grammar insists on these
                text = "\n\n" + text
            ids = tokenizer.encode(text, add_special_tokens=False)
            tags = json.dumps(theirs.model_dump()), json.dumps(ours)
            rounds = [[costs(tag, info, ids) for tag in tags] for _ in range(ROUNDS)]
            pairs = [map(min, zip(*side, strict=True)) for side in zip(*rounds, strict=True)]
            cells = (
                f"{stock:,.0f} | {own:,.0f} ({own / stock:.2f}x)"
                for stock, own in zip(*pairs, strict=True)
            )
            print(f"| {format} | {count} | {choice} | {' | '.join(cells)} |", flush=True)


def main(formats):
    sys.path.insert(0, str(Path(__file__).parents[1] / "helpers"))
    from model_folders import model_folder
    from strict_support import FORMATS
    from toolgraft._registry import installed
    from toolgraft_tools.compat import overlay
    from toolgraft_tools.compat.environment import ensure_environment
    from toolgraft_tools.compat.launch import base_variables

    many = tools(100)
    building = {f: best(lambda f=f: toolgraft.structural_tag(f, many), 30)[0] for f in FORMATS}
    ranked = sorted(building, key=building.get)
    print("Building a tag for 100 tools, ms:", *(f"{f} {building[f] * 1e3:.1f}," for f in ranked))

    models = {f: str(model_folder(model)) for f, _, model in PEERS if f in formats or not formats}
    environment = ensure_environment(installed().release("vllm==0.35.0"), print)
    with tempfile.TemporaryDirectory() as folder:
        overlay.add_code(Path(folder))
        overlay.add_entry_points(Path(folder), environment, with_toolgraft=True)
        variables = {**base_variables(environment), **environment.server.environment}
        command = [environment.python, __file__, "--inside", json.dumps(models)]
        subprocess.run(command, env=variables | {"PYTHONPATH": folder}, check=True)


if __name__ == "__main__":
    inside(json.loads(sys.argv[2])) if "--inside" in sys.argv else main(sys.argv[1:])
