import os
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from toolgraft._errors import UsageError
from toolgraft._registry import installed
from toolgraft_tools.cli.output import JsonFlag, complain, print_json, print_line, report
from toolgraft_tools.doctor.finding import Server
from toolgraft_tools.doctor.launch.target import Target
from toolgraft_tools.doctor.launch_report import Report, check_launches

JSON_VERSION = 1


def doctor(
    file: Annotated[
        Path | None,
        typer.Argument(help="A script, systemd unit, Dockerfile, or YAML or JSON file."),
    ] = None,
    command: Annotated[str | None, typer.Option(help="A command line, as one string.")] = None,
    pid: Annotated[int | None, typer.Option(help="A running server's process id.")] = None,
    url: Annotated[str | None, typer.Option(help="The URL of a live server to probe.")] = None,
    api_key_env: Annotated[
        str | None, typer.Option(metavar="NAME", help="The variable with the API key for --url.")
    ] = None,
    engine: Annotated[
        str | None, typer.Option(help="ENGINE or ENGINE==VERSION, if it cannot be detected.")
    ] = None,
    model: Annotated[
        str | None, typer.Option(help="The model's hub id or folder, if it cannot be detected.")
    ] = None,
    fix: Annotated[
        bool, typer.Option("--fix", help="Fix the parser flags, and keep a backup.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Check a server's tool call and reasoning parsers.

    It reads the launch command and never executes it. With no argument, it checks the servers
    that are running on this machine.

    Example: toolgraft doctor /etc/systemd/system/llm.service --fix
    """
    if sum(each is not None for each in (file, command, pid, url)) > 1:
        raise UsageError("Give only one of a file, --command, --pid and --url.")
    if api_key_env is not None and url is None:
        raise UsageError("--api-key-env only applies to --url; give both or neither.")
    release = installed().release(engine) if engine and "==" in engine else None
    named = engine and installed().engines.named(engine.partition("==")[0].strip().lower())
    if url is None:
        target = Target(file, command, pid, named or None)
        result = check_launches(target, release.version if release else None, model, fix)
    elif fix:
        raise UsageError("--fix cannot edit a URL; give the file that starts the server.")
    else:
        result = _probe(url, api_key_env, model)

    if as_json:
        print_json({"version": JSON_VERSION, **asdict(result)})
    else:
        _print(result, fix)
    for problem in result.problems:
        complain(problem)
    findings = [each for server in result.servers for each in server.findings]
    # After --fix, warnings alone are not a failure.
    has_failed = any(each.severity == "error" or not fix for each in findings)
    raise typer.Exit(2 if result.problems else int(has_failed))


def _probe(url: str, variable: str | None, model: str | None) -> Report:
    from toolgraft_tools.doctor.probe import probe  # slow to import

    key = None if variable is None else os.environ.get(variable)
    if variable is not None and not key:
        # The name is not repeated, in case it is the key itself.
        raise UsageError("The variable named by --api-key-env is not set; set it to the API key.")
    return Report([probe(url, api_key=key, model=model, report=report)])


def _print(result: Report, fix: bool) -> None:
    for finding in result.fixed:
        print_line(f"fixed: {finding.problem}")
    for edited in result.edited:
        for line in ("", *edited.diff):
            print_line(line)
        if edited.backup:
            print_line(f"The old file is kept as {edited.backup}.")
    for number, server in enumerate(result.servers):
        if number or result.edited:
            print_line()
        _print_server(server)
    if result.command:
        for line in ("", "Start the server with:", *result.command.expandtabs(4).splitlines()):
            print_line(line)
    elif result.edited:
        print_line()
        print_line(
            "Nothing was restarted. "
            + ("To restart:" if result.restart else "Restart the server as you started it.")
        )
        for line in result.restart:
            print_line(f"  {line}")
    elif fix and not result.problems:
        print_line()
        print_line("No flag was changed.")


def _print_server(server: Server) -> None:
    engine = " ".join(filter(None, (server.engine, server.version))) or "a server"
    print_line(
        f"{server.where}: {engine} with {server.model} (format {server.format or 'unknown'})"
    )
    for finding in server.findings:
        print_line(f"  {finding.severity}: {finding.problem} [{finding.code}]")
        print_line(f"    {finding.effect}")
        print_line(f"    Fix: {finding.fix}")
    if not server.findings:
        print_line("  No problems found.")
    for note in server.notes:
        print_line(f"  note: {note}")
