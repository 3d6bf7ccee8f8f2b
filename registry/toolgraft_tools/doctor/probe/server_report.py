"""Runs the probe: sends the requests, determines the format, and merges symptoms into findings."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from toolgraft._registry import installed
from toolgraft.adapter import PREFIX
from toolgraft.catalog import ModelFamily
from toolgraft_tools.doctor.finding import Finding, Server
from toolgraft_tools.doctor.probe.chat import TOOL, TOOLS, Exchange
from toolgraft_tools.doctor.probe.connection import Address, Connection
from toolgraft_tools.doctor.probe.reply_checks import Leak, Symptom, leaks_in, symptoms_in
from toolgraft_tools.doctor.probe.session import Session
from toolgraft_tools.identify import guess
from toolgraft_tools.identify.model_names import family_of

_LOST_CALL_CODES = ("leaked-call", "lost-call", "no-answer")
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


def probe(
    url: str,
    *,
    api_key: str | None = None,
    model: str | None = None,
    report: Callable[[str], None] = lambda _: None,
) -> Server:
    """Probe a server. Raises ToolgraftError if it is unreachable or the first request fails.

    `model` picks one of several served models. If there is only one, it may give its real name.
    """
    address, registry = Address(url, api_key), installed()
    session = Session(Connection(address), report)
    served = session.find_model(model)
    session.ask_all(served)

    names = filter(None, (model, served.root, served.id))
    family = next(filter(None, map(family_of, names)), None)
    exchanges, notes = session.exchanges, session.notes
    leaks = [leaks_in(exchange.reply) for exchange in exchanges]
    format, attribution = _choose_format([leak for each in leaks for leak in each], family)

    symptoms = list(session.failures)
    detectors = registry.format(format) if format else None
    for exchange, leaked in zip(exchanges, leaks, strict=True):
        found = list(symptoms_in(exchange, exchanges, leaked, detectors, address.shown))
        symptoms += ((symptom, exchange.label) for symptom in found)
        notes += _unchecked(exchange, found, served.max_tokens)
    # Leaked reasoning already explains an empty reasoning field.
    if all(symptom.code != "leaked-reasoning" for symptom, _ in symptoms):
        symptoms += _empty_reasoning(exchanges, family)
    keys = sorted({exchange.reply.reasoning_key or "" for exchange in exchanges} - {""})
    notes.append(f"Reasoning is in {' and '.join(keys)}." if keys else "No reply had reasoning.")

    findings = []
    for code in dict.fromkeys(symptom.code for symptom, _ in symptoms):
        alike = [each for each in symptoms if each[0].code == code]
        labels = "; ".join(dict.fromkeys(label for _, label in alike))
        problem = f"{alike[0][0].problem} (seen with {labels})."
        problem += attribution if code.startswith("leaked") else ""
        finding = Finding(code, problem, _EFFECTS[code], _fix(code, format, family, served.owner))
        findings.append(replace(finding, severity="warning") if code in _WARNINGS else finding)
    engine = served.owner if served.owner in registry.engines else None
    return Server(str(address), engine, None, address.shown(served.id), format, findings, notes)


def _choose_format(leaks: list[Leak], family: ModelFamily | None) -> tuple[str | None, str]:
    """Return the format, and a sentence that says which format the leaked markup belongs to."""
    named = family.format if family else None
    candidates = guess.from_output([leak.text for leak in leaks], TOOL, TOOLS) if leaks else []
    if not candidates:
        return named, ""
    if named in candidates:
        return named, f" The markup belongs to the format {named}."
    best, *others = candidates
    # A marker that many formats share, such as </think>, identifies none of them.
    if others and not any(leak.has_call for leak in leaks):
        some = ", ".join(candidates[:3])
        return named, f" {len(candidates)} formats have this markup, such as {some}."
    alike = f" (also parsed by {', '.join(others)})" if others else ""
    unlike = f", though the model's name points to {named}" if named else ""
    return best, f" The markup belongs to the format {best}{alike}{unlike}."


def _unchecked(exchange: Exchange, symptoms: list[Symptom], max_tokens: int) -> Iterator[str]:
    reply, is_lost = exchange.reply, any(symptom.code in _LOST_CALL_CODES for symptom in symptoms)
    if reply.is_cut:
        during = " during its reasoning" * bool(reply.reasoning and not reply.content)
        yield (
            f"With {exchange.label}, max_tokens ({max_tokens}) truncated the reply{during}. "
            "That is not a bug, but the rest of the reply is unchecked."
        )
    elif exchange.question.tool_choice == "auto" and not (reply.calls or is_lost):
        what = "ids over two turns are" if exchange.earlier else "the parsing of calls is"
        yield (
            f"With {exchange.label}, the model made no call. "
            f"That is not a parser bug, but {what} unchecked."
        )


def _empty_reasoning(
    exchanges: list[Exchange], family: ModelFamily | None
) -> Iterator[tuple[Symptom, str]]:
    """A model may choose not to reason, but that choice cannot depend on streaming."""
    thinking = [exchange for exchange in exchanges if exchange.reply.reasoning.strip()]
    modes = {exchange.reply.streamed for exchange in thinking}
    lacking = [exchange for exchange in exchanges if exchange.reply.streamed not in modes]
    if len(thinking) > 1:
        problem = "The reasoning is empty in one streaming mode but not in the other"
    elif family and family.thinking == "open":
        problem = f"The reasoning is empty, though {family.name} reasons by default"
    else:
        return
    yield from ((Symptom("empty-reasoning", problem), exchange.label) for exchange in lacking)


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
        "Install toolgraft and run `toolgraft patch apply`, or mount a `toolgraft bundle`, "
        f"and restart the server with `{ours}`{also}."
    )
    builtin = family.builtin.get(engine) if family and family.format == format else None
    if builtin and code in _MISSING_PARSER_CODES:
        fix += f" The stock parsers are `{_flags(builtin.tool, builtin.reasoning)}`."
    return fix


def _flags(tool: str | None, reasoning: str | None) -> str:
    values = {"--tool-call-parser": tool, "--reasoning-parser": reasoning}
    return " ".join(f"{flag} {value}" for flag, value in values.items() if value)
