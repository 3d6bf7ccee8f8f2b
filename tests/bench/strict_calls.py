"""How many of a real model's calls satisfy the schema: stock, graft and strict graft.

python tests/bench/strict_calls.py [--release ENGINE==VERSION]... [--seeds 50] [--temperature 1.4]

The servers are real, and apply their own grammar masks. Transformers runs the weights beside them.
"""

import argparse
import json
import sys
import time
from collections import Counter
from dataclasses import asdict
from pathlib import Path

from jsonschema import Draft202012Validator

from toolgraft._registry import installed
from toolgraft.catalog import ParserNames
from toolgraft_tools.compat.compare import patch_names
from toolgraft_tools.compat.environment import ensure_environment, log_path
from toolgraft_tools.compat.launch import base_variables, socket_folder
from toolgraft_tools.compat.model.prompts import Prompt
from toolgraft_tools.compat.model.runner import _stock_names
from toolgraft_tools.compat.model.tested_model import find_model
from toolgraft_tools.compat.model.traced_server import started
from toolgraft_tools.compat.process import running
from toolgraft_tools.scripted._mailbox import Order

MODEL = "ibm-granite/granite-4.0-350m"
SCHEMA = {
    "type": "object",
    "properties": {
        "city": {"type": "string"},
        "guests": {"type": "integer", "minimum": 1, "maximum": 8},
        "room": {"type": "string", "enum": ["single", "double", "suite"]},
        "breakfast": {"type": "boolean"},
    },
    "required": ["city", "guests", "room"],
    "additionalProperties": False,
}
TOOL = {"name": "book_hotel", "description": "Book a hotel room.", "parameters": SCHEMA}
QUESTION = "Book a twin room in Lisbon for me and my sister, with breakfast."
OUTCOMES = ("valid call", "bad call", "prose", "cut")


def say(progress):
    print(progress, file=sys.stderr, flush=True)


def outcome(exchange):
    reply = exchange.reply
    if not (exchange.trace and exchange.trace.steps[-1].is_stop):
        assert not reply.error, reply.error
        return "cut"
    if not reply.tool_calls:
        return "bad call" if reply.error or "<tool_call>" in exchange.text else "prose"
    return "valid call" if all(map(is_valid, reply.tool_calls)) else "bad call"


def is_valid(call):
    try:
        arguments = json.loads(call.arguments)
    except ValueError:
        return False
    return call.name == TOOL["name"] and Draft202012Validator(SCHEMA).is_valid(arguments)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--release", action="append")
    parser.add_argument("--seeds", type=int, default=50)
    parser.add_argument("--temperature", default="1.4")
    options = parser.parse_args()
    releases = list(map(installed().release, options.release or ["vllm==0.35.0", "vllm==0.13.0"]))
    model = find_model(MODEL, None, True, False, say)
    request = {"tools": [{"type": "function", "function": TOOL}], "max_tokens": 96}
    prompt = Prompt("hotel", [{"role": "user", "content": QUESTION}], options=request)

    def measure(server, row, socket, **settings):
        server.server.wait_until_ready()
        wanted = {**asdict(server.parsers), **model.identity, "settings": settings}
        assert server.server.rebuild(wanted, model.name) is None
        counts = Counter()
        for seed in range(options.seeds):
            socket.with_name("seed").write_text(str(seed))
            exchange = server.ask(prompt, "unstreamed", Order("", weights=str(socket)))
            counts[found := outcome(exchange)] += 1
            say(f"{row} {seed}: {found}: {exchange.text!r}")
        print(f"| {row} | {' | '.join(str(counts[each]) for each in OUTCOMES)} |", flush=True)

    print(f"| Release | Server | {' | '.join(OUTCOMES)} |")
    with socket_folder() as folder:
        socket, first = Path(folder, "weights"), ensure_environment(releases[0], say)
        program = Path(__file__).with_name("sampler_process.py")
        command = [first.python, "-P", program, model.folder, socket, options.temperature]
        log = log_path("sampler")
        with running(list(map(str, command)), log, base_variables(first)) as sampler:
            while not socket.exists():
                assert sampler.poll() is None, f"See {log}."
                time.sleep(0.25)
            for release in releases:
                environment = ensure_environment(release, say)
                # Before vLLM had a parser of its own for this model, IBM recommended this one.
                stock = _stock_names(release, model) or ParserNames(tool="hermes")
                with started(environment, model, "stock", stock, ()) as server:
                    measure(server, f"{release} | stock `{stock.tool}`", socket)
                names = ParserNames(tool=f"graft_{model.format}")
                with started(environment, model, "toolgraft", names, patch_names(release)) as ours:
                    measure(ours, f"{release} | graft", socket)
                    measure(ours, f"{release} | strict graft", socket, TOOLGRAFT_STRICT="1")


if __name__ == "__main__":
    main()
