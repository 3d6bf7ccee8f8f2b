from importlib.util import find_spec
from typing import Annotated

import typer

from toolgraft._errors import ToolgraftError, UsageError, unknown
from toolgraft._registry import installed
from toolgraft.adapter import PREFIX


def proxy(
    upstream: Annotated[str, typer.Option(metavar="URL", help="The engine's address.")],
    model: Annotated[
        str | None,
        typer.Option(metavar="DIR|ID", help="The served model, if not as the upstream names it."),
    ] = None,
    format: Annotated[
        str | None, typer.Option("--format", help="The model's format, if it cannot be found.")
    ] = None,
    engine: Annotated[
        str | None, typer.Option(help="The upstream's engine, if it cannot be recognized.")
    ] = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port to listen on.")] = 8001,
    workers: Annotated[int, typer.Option(min=1, help="The number of processes.")] = 1,
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", help="How long the upstream may be silent.")
    ] = 600,
    drain: Annotated[
        int, typer.Option(metavar="SECONDS", min=1, help="How long requests may run after SIGTERM.")
    ] = 300,
    max_body_mb: Annotated[int, typer.Option(min=1, help="The size limit of a request.")] = 64,
) -> None:
    """Fix tool calling in front of a running server, with no restart.

    Example: toolgraft proxy --upstream http://127.0.0.1:8000
    """
    from toolgraft_tools.proxy.options import Options, base_url
    from toolgraft_tools.proxy.raw_routes import engines

    if format is not None:
        format = installed().format(format.removeprefix(PREFIX)).name
    if engine is not None and engine not in engines():
        raise unknown("engine", engine, engines())
    if not 0 < timeout < float("inf"):
        raise UsageError("--timeout must be a number of seconds above 0.")
    options = Options(
        upstream=base_url(upstream),
        model=model,
        format=format,
        engine=engine,
        timeout=timeout,
        max_body_bytes=max_body_mb << 20,
    )
    check_proxy_extra()
    from toolgraft_tools.proxy.server import serve

    serve(options, host, port, workers, drain)


def check_proxy_extra() -> None:
    for name in ("aiohttp", "prometheus_client", "uvicorn"):
        if find_spec(name) is None:
            raise ToolgraftError(
                f"The proxy needs {name}; in the clone, run: pip install '.[proxy]'"
            )
