"""How SGLang's server is launched."""

from toolgraft.catalog import Bypass, Launcher, ParserNames, PluginLoader


def _command(model: str, parsers: ParserNames) -> list[str]:
    tool = ["--tool-call-parser", parsers.tool] if parsers.tool else []
    reasoning = ["--reasoning-parser", parsers.reasoning] if parsers.reasoning else []
    return ["python", "-m", "sglang.launch_server", "--model-path", model, *tool, *reasoning]


LAUNCHER = Launcher(
    command=_command,
    programs=("sglang serve",),
    modules=("sglang.launch_server", "toolgraft_sglang.scripted.launch"),
    images={"lmsysorg/sglang": ""},
    model_flags=("--model-path", "--model"),
    config_flag="--config",
    worker_flags=("--is-embedding", "--encoder-only"),
    worker_values={"--disaggregation-mode": "prefill"},
    telltale_flags=(
        *("--tp", "--tp-size", "--dp-size", "--mem-fraction-static", "--context-length"),
        *("--chunked-prefill-size", "--max-running-requests"),
    ),
    abbreviations={
        "--tool-call-parser": "--tool-c",
        "--reasoning-parser": "--reas",
        "--model-path": "--model-p",
    },
    automatic_names={"auto": "0.5.12"},
    dynamo_formats={"glm47": ("glm45", "glm47"), "harmony": ("gpt_oss",)},
    plugins=PluginLoader(
        group="sglang.srt.plugins",
        variable="SGLANG_PLUGINS",
        is_lenient=True,
        patch="plugin-loader",
    ),
    bypasses=(
        Bypass(name="SGLang's Rust server", variable="SGLANG_RUST_SERVER", since="0.5.17"),
        Bypass(name="SGLang's gRPC server", flag="--grpc-mode"),
        Bypass(name="SGLang's gRPC server", flag="--smg-grpc-mode"),
    ),
)
