"""The probe as a whole: ask, settle on a format, and put the replies' faults together."""

from collections.abc import Callable, Iterator

from toolgraft._registry import installed
from toolgraft.catalog import ModelFamily
from toolgraft_tools.doctor.finding import Server
from toolgraft_tools.doctor.probe import explanations
from toolgraft_tools.doctor.probe.address import Address
from toolgraft_tools.doctor.probe.connection import Connection
from toolgraft_tools.doctor.probe.leaks import Leak, formats_of, leaks_in
from toolgraft_tools.doctor.probe.questions import Exchange
from toolgraft_tools.doctor.probe.reply_checks import Fault, faults_in
from toolgraft_tools.doctor.probe.session import Interview
from toolgraft_tools.identify.model_names import family_of

_OF_LOST_CALLS = ("leaked-call", "lost-call", "no-answer")


def probe(
    url: str,
    *,
    api_key: str | None = None,
    model: str | None = None,
    report: Callable[[str], None] = lambda _: None,
) -> Server:
    """Raises ToolgraftError if the server cannot be reached, or answers no chat request.

    `model` picks one of several models. Where there is only one, it may also be its real name.
    """
    address, registry = Address(url, api_key), installed()
    interview = Interview(Connection(address), report)
    served = interview.find_model(model)
    interview.ask_all(served)

    names = filter(None, (model, served.root, served.id))
    family = next(filter(None, map(family_of, names)), None)
    exchanges, notes = interview.exchanges, interview.notes
    leaks = [leaks_in(exchange.reply) for exchange in exchanges]
    format, whose = _settle_format([leak for each in leaks for leak in each], family)

    faults = list(interview.failures)
    detectors = registry.format(format) if format else None
    for exchange, leaked in zip(exchanges, leaks, strict=True):
        found = list(faults_in(exchange, exchanges, leaked, detectors, address.shown))
        faults += ((fault, exchange.label) for fault in found)
        notes += _unchecked(exchange, found, served.max_tokens)
    if all(fault.code != "leaked-reasoning" for fault, _ in faults):
        faults += _empty_reasoning(exchanges, family)
    keys = sorted({exchange.reply.reasoning_key or "" for exchange in exchanges} - {""})
    notes.append(f"Reasoning comes in {' and '.join(keys)}." if keys else "No reply had reasoning.")

    findings = []
    for code in dict.fromkeys(fault.code for fault, _ in faults):
        problem = _problem([each for each in faults if each[0].code == code])
        problem += whose if code.startswith("leaked") else ""
        findings.append(explanations.finding(code, problem, format, family, served.owner))
    engine = served.owner if served.owner in registry.engines else None
    return Server(str(address), engine, None, address.shown(served.id), format, findings, notes)


def _settle_format(leaks: list[Leak], family: ModelFamily | None) -> tuple[str | None, str]:
    """The format, and a sentence on whose the leaked markup is."""
    named = family.format if family else None
    fitting = formats_of(leaks) if leaks else []
    if not fitting:
        return named, ""
    if named in fitting:
        return named, f" The markup is that of the format {named}."
    best, *others = fitting
    if others and not any(leak.has_call for leak in leaks):
        return named, f" {len(fitting)} formats have this markup, such as {', '.join(fitting[:3])}."
    alike = f" (also read by {', '.join(others)})" if others else ""
    unlike = f", though the model's name points to {named}" if named else ""
    return best, f" The markup is that of the format {best}{alike}{unlike}."


def _problem(faults: list[tuple[Fault, str]]) -> str:
    """One wording stands for all that have its code."""
    labels = dict.fromkeys(label for _, label in faults)
    return f"{faults[0][0].problem} (seen with {'; '.join(labels)})."


def _unchecked(exchange: Exchange, faults: list[Fault], max_tokens: int) -> Iterator[str]:
    reply, is_lost = exchange.reply, any(fault.code in _OF_LOST_CALLS for fault in faults)
    if reply.is_cut:
        during = " during its reasoning" * bool(reply.reasoning and not reply.content)
        yield (
            f"With {exchange.label}, max_tokens ({max_tokens}) cut the reply{during}. "
            "That is no fault, but what would have followed is unchecked."
        )
    elif exchange.question.tool_choice == "auto" and not (reply.calls or is_lost):
        what = "ids over two turns are" if exchange.earlier else "the parsing of calls is"
        yield (
            f"With {exchange.label}, the model made no call. "
            f"That is no fault of a parser, but {what} unchecked."
        )


def _empty_reasoning(
    exchanges: list[Exchange], family: ModelFamily | None
) -> Iterator[tuple[Fault, str]]:
    """A model that need not reason may choose not to, but not by whether the reply is streamed."""
    thinking = [exchange for exchange in exchanges if exchange.reply.reasoning.strip()]
    modes = {exchange.reply.streamed for exchange in thinking}
    lacking = [exchange for exchange in exchanges if exchange.reply.streamed not in modes]
    if len(thinking) > 1:
        problem = "The reasoning is empty in one mode, and not in the other"
    elif family and family.thinking == "open":
        problem = f"The reasoning is empty, though {family.name} reasons unless it is told not to"
    else:
        return
    yield from ((Fault("empty-reasoning", problem), exchange.label) for exchange in lacking)
