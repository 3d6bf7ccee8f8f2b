"""What each problem that the probe finds means for clients, and how to fix it."""

from toolgraft._registry import installed
from toolgraft.adapter import PREFIX
from toolgraft.catalog import ModelFamily
from toolgraft_tools.doctor.finding import Finding

_EFFECTS = {
    "tools-refused": "Every request with tools fails under tool_choice auto, which is the default.",
    "leaked-call": "Clients see raw markup, and do not run a call that is not in tool_calls.",
    "leaked-reasoning": "Clients see raw markers, and reasoning mixed into the answer.",
    "lost-call": "Clients get no tool_calls, so an agent stops where it should have run a tool.",
    "no-answer": "Clients get empty content; the answer is returned as reasoning, or dropped.",
    "empty-reasoning": "Clients get no reasoning, or get it mixed into the answer.",
    "finish-reason": "Clients that rely on finish_reason skip a call, or assume truncation.",
    "call-name": "Clients cannot find the tool to run.",
    "call-arguments": "Clients cannot decode the arguments, or run the tool without them.",
    "call-ids": "Clients and the model cannot tell which result belongs to which call.",
    "foreign-ids": "On later turns the model sees ids unlike its own, and its calls degrade.",
    "request-failed": "Clients that send such a request get an error.",
}
_WARNINGS = ("empty-reasoning", "foreign-ids")
# Only for these codes do we suggest the stock parsers. The others mean that a parser is already
# running and making the mistake.
_MISSING_PARSER_CODES = ("tools-refused", "leaked-call", "leaked-reasoning", "empty-reasoning")


def finding(
    code: str, problem: str, format: str | None, family: ModelFamily | None, engine: str
) -> Finding:
    fix = _fix(code, format, family, engine)
    return Finding(code, problem, _EFFECTS[code], fix, "warning" if code in _WARNINGS else "error")


def _fix(code: str, format: str | None, family: ModelFamily | None, engine: str) -> str:
    if code == "request-failed":
        return "Look for the cause in the server's log, and probe again."
    also = ", and with the flag that its error names" * (code == "tools-refused")
    if format is None:
        return (
            f"Restart the server with the model's --tool-call-parser and --reasoning-parser{also}. "
            "`toolgraft which MODEL` names them."
        )
    detectors, name = installed().format(format), PREFIX + format
    ours = _flags(name if detectors.tool_calls else None, name if detectors.reasoning else None)
    fix = (
        "Install toolgraft in the engine's environment, run `toolgraft patch apply` there, "
        f"and restart the server with `{ours}`{also}."
    )
    builtin = family.builtin.get(engine) if family and family.format == format else None
    if builtin and code in _MISSING_PARSER_CODES:
        fix += f" The stock parsers are `{_flags(builtin.tool, builtin.reasoning)}`."
    return fix


def _flags(tool: str | None, reasoning: str | None) -> str:
    values = {"--tool-call-parser": tool, "--reasoning-parser": reasoning}
    return " ".join(f"{flag} {value}" for flag, value in values.items() if value)
