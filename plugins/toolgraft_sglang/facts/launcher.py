"""How SGLang's server is launched."""

from toolgraft.catalog import Launcher, ParserNames


def _command(model: str, parsers: ParserNames) -> list[str]:
    tool = ["--tool-call-parser", parsers.tool] if parsers.tool else []
    reasoning = ["--reasoning-parser", parsers.reasoning] if parsers.reasoning else []
    return ["python", "-m", "sglang.launch_server", "--model-path", model, *tool, *reasoning]


LAUNCHER = Launcher(command=_command)
