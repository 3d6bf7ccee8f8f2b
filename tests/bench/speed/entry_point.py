"""Runs in an engine's environment, and prints the CPU milliseconds that our entry point takes.

What the entry point would wait for is imported first, so that all of its work falls in the timing.
"""

import argparse
import gc
import sys
import time
from importlib import import_module
from pathlib import Path
from runpy import run_path

engine = sys.argv[1]
if engine == "vllm":
    import_module("vllm.entrypoints.cli.serve")
    tools = import_module("vllm.tool_parsers").ToolParserManager

    def start():
        return "hermes" in tools.list_registered()
else:
    kernels = Path(sys.path[1], "toolgraft_sglang", "scripted", "kernels.py")
    run_path(str(kernels))["allow_absent_kernels"]()
    import_module("sglang.srt.entrypoints.http_server")
    server_args = import_module("sglang.srt.server_args")

    def start():
        parser = argparse.ArgumentParser()
        server_args.ServerArgs.add_cli_args(parser)
        parser.parse_args(["--model-path", "none", "--tool-call-parser", "kimi_k2"])


def seconds(action):
    before = time.process_time()
    action()
    return time.process_time() - before


gc.collect()
gc.freeze()  # otherwise one collection of the engine's own objects outweighs the rest
start()
stock = seconds(start)
assert "toolgraft" not in sys.modules
ours = seconds(lambda: (import_module(f"toolgraft_{engine}.inject").inject(), start()))
print((ours - stock) * 1000)
