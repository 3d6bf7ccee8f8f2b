"""How vLLM's server is launched."""

from toolgraft.catalog import Launcher, ParserNames


def _command(model: str, parsers: ParserNames) -> list[str]:
    tool = ["--enable-auto-tool-choice", "--tool-call-parser", parsers.tool] if parsers.tool else []
    reasoning = ["--reasoning-parser", parsers.reasoning] if parsers.reasoning else []
    return ["vllm", "serve", model, *tool, *reasoning]


LAUNCHER = Launcher(command=_command)
