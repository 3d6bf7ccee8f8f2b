import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from toolgraft._errors import UsageError
from toolgraft_tools.cli.output import JsonFlag, complain, print_json, print_line, report
from toolgraft_tools.cli.tools_file import read_tools
from toolgraft_tools.repair import pipeline
from toolgraft_tools.repair.preview import Sample

_LINES_SHOWN = 10


def repair(
    file: Annotated[
        Path, typer.Argument(help="JSONL or a JSON array, plain or gzip; - is standard input.")
    ],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="The file to write; gzip if it ends in .gz."),
    ] = None,
    format: Annotated[str | None, typer.Option(help="A name from `toolgraft list`.")] = None,
    model: Annotated[str | None, typer.Option(help="A model id, instead of --format.")] = None,
    tools: Annotated[
        Path | None, typer.Option(help="A JSON file with the tools, for records that have none.")
    ] = None,
    field: Annotated[
        str | None, typer.Option(help="The path to a record's text or message, e.g. result.text.")
    ] = None,
    reasoning_key: Annotated[
        str, typer.Option(help="The key for reasoning: reasoning_content or reasoning.")
    ] = "reasoning_content",
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Write nothing; show the counts and a few changes.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Re-parse saved responses into reasoning, content and tool calls.

    Example: toolgraft repair responses.jsonl -o repaired.jsonl --format FORMAT
    """
    if dry_run:
        output = None
    elif output is None:
        raise UsageError("Give -o a file to write, or --dry-run to see what would change.")
    summary = pipeline.repair(
        file,
        output,
        format,
        model=model,
        tools=read_tools(tools) if tools else None,
        field=field,
        reasoning_key=reasoning_key,
        report=report,
    )
    if as_json:
        print_json(
            {"version": 1, "output": output and str(output), "dry_run": dry_run, **asdict(summary)}
        )
    else:
        _print_summary(summary, output)
    found_nothing = summary.records and not summary.messages
    if found_nothing and field:
        complain(f"No record has assistant text or a message at {field}; check --field.")
    elif found_nothing:
        complain("No record has an assistant message; give the path to the text with --field.")
    if found_nothing or summary.bad.count:
        raise typer.Exit(1)


def _print_summary(summary: pipeline.Summary, output: Path | None) -> None:
    share = f"{summary.records_mended:,} of {summary.records:,} records"
    print_line(f"Repaired {share} into {output}." if output else f"Would repair {share} (dry run).")
    print_line(f"  Assistant messages: {summary.messages:,}")
    print_line(f"  Reasoning moved out of content: {summary.reasoning_recovered:,}")
    print_line(f"  Tool calls recovered: {summary.calls_recovered:,}")
    for label, lines in {
        "Records whose content still has a marker": summary.still_marked,
        "Records with no assistant message": summary.without_messages,
        "Bad lines, copied unchanged": summary.bad,
    }.items():
        if lines.count:
            numbers = ", ".join(map(str, lines.first[:_LINES_SHOWN]))
            more = ", ..." if lines.count > _LINES_SHOWN else ""
            print_line(f"  {label}: {lines.count:,} (line {numbers}{more})")
    for sample in summary.samples:
        _print_sample(sample)


def _print_sample(sample: Sample) -> None:
    print_line(f"Line {sample.line}:")
    for sign, members in (("-", sample.before), ("+", sample.after)):
        for name, text in members.items():
            shown = text if name == "tool_calls" else json.dumps(text, ensure_ascii=False)
            print_line(f"  {sign} {name}: {shown}")
