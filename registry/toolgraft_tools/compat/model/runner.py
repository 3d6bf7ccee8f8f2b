"""Sends the prompts to a stock server and a toolgraft server on each release, and scores them."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field, replace

from toolgraft._errors import UsageError
from toolgraft._registry import installed
from toolgraft.catalog import ParserNames, Release
from toolgraft_tools.compat.compare import Comparison, patch_names
from toolgraft_tools.compat.environment import Environment, Report, ensure_environment
from toolgraft_tools.compat.model import judging, weights
from toolgraft_tools.compat.model.differential import Divergence, divergences
from toolgraft_tools.compat.model.prompts import Prompt
from toolgraft_tools.compat.model.scripts import Scripts
from toolgraft_tools.compat.model.tested_model import TestedModel
from toolgraft_tools.compat.model.traced_server import Exchange, TracedServer, started
from toolgraft_tools.matrix.parser_names import grafted_names, stock_choices
from toolgraft_tools.matrix.score import ORDINARY, Difference, Failure, Score, group_failures
from toolgraft_tools.matrix.survey import surveyed
from toolgraft_tools.scripted._mailbox import Order


@dataclass(frozen=True)
class ModelComparison(Comparison):
    divergences: list[Divergence]
    outputs: dict[str, str]
    """What the model generated for each prompt on the toolgraft server."""
    reasons: dict[str, str]
    """Why each prompt that does not count was left out."""


@dataclass
class _Tally:
    side: TracedServer | None
    results: list[tuple[str, str, list[Difference]]] = field(default_factory=list)

    def score(self, asked: int, left_out: dict[str, str], absent: str) -> Score:
        total = asked - len(left_out)
        reason = self.side.refusal if self.side else absent
        if not total:  # 0 of 0 would look like a success
            total, reason = asked, reason or next(iter(left_out.values()))
        if self.side is None or reason:
            score = Score.refusal(total, reason or absent)
        else:
            failures = group_failures(
                Failure(case, (mode,), (*found,))
                for case, mode, found in self.results
                if case not in left_out
            )
            score = Score.counted(self.side.parsers, total, failures, left_out)
        return replace(score, run_in=ORDINARY)


def compare_model(
    releases: Sequence[Release],
    model: TestedModel,
    prompts: Sequence[Prompt],
    *,
    generate: bool,
    patched: bool,
    use_conda: bool,
    report: Report,
) -> Iterator[ModelComparison]:
    for release in releases:
        if not (release.engine.server and release.engine.server.on_tokenizer):
            raise UsageError(f"The plugin for {release.engine.name} cannot run a real tokenizer.")
    prompts = [prompt for prompt in prompts if _applies(prompt, model)]
    if not prompts:
        raise UsageError(
            f"These prompts need tool calls or a thinking switch, which {model.name} lacks; "
            "name others, or omit --prompt."
        )
    with ExitStack() as stack:
        socket = None
        for release in releases:
            environment = ensure_environment(release, report, use_conda)
            if generate and socket is None:
                report(f"{model.name}: loading its weights")
                socket = stack.enter_context(weights.loaded(environment, model))
            patches = patch_names(release) if patched else []
            yield _compare_release(environment, model, prompts, patches, socket, report)


def _applies(prompt: Prompt, model: TestedModel) -> bool:
    can_switch = model.reasons and model.family and model.family.thinking_switch
    can_call = model.format in installed().tool_calls
    return bool(can_switch or not prompt.without_thinking) and (
        can_call or "tools" not in prompt.options
    )


def _stock_names(release: Release, model: TestedModel) -> ParserNames | None:
    """A release that was not surveyed is assumed to have the parsers of the one before it."""
    survey = surveyed(release.engine)
    known = max((version for version in survey if version <= release.version), default=None)
    choices = stock_choices(release.engine, model.format, model.family, model.reasons)
    return choices.at(release.version).on(survey[known] if known else None)


def _compare_release(
    environment: Environment,
    model: TestedModel,
    prompts: Sequence[Prompt],
    patches: Sequence[str],
    socket: str | None,
    report: Report,
) -> ModelComparison:
    release, names = environment.release, grafted_names(model.format)
    names = names if model.reasons else replace(names, reasoning=None)
    report(f"{release}: starting its servers")
    # The pool exits last. On Ctrl-C the servers stop first, which ends its pending requests.
    with ThreadPoolExecutor(2) as pool, ExitStack() as stack:
        ours = stack.enter_context(started(environment, model, "toolgraft", names, patches))
        stock = None
        if builtin := _stock_names(release, model):
            stock = stack.enter_context(started(environment, model, "stock", builtin, ()))
        for side in filter(None, (stock, ours)):
            side.load_model()
        tallies = _Tally(stock), _Tally(ours)
        serving = [tally for tally in tallies if tally.side and not tally.side.refusal]
        run = _Run(model, serving, socket, pool)
        for number, prompt in enumerate(prompts if serving else (), start=1):
            report(f"{release}: {prompt.id} ({number} of {len(prompts)})")
            run.ask(prompt)
    absent = f"{release} has no parser for {model.format}."
    theirs, mine = (tally.score(len(prompts), run.left_out, absent) for tally in tallies)
    ids = [prompt.id for prompt in prompts]
    details = run.divergences, run.outputs, run.left_out
    return ModelComparison(release, model.format, ids, patches, theirs, mine, *details)


class _Run:
    """Sends each prompt to the servers that accepted their parsers. The stock server is first."""

    def __init__(
        self,
        model: TestedModel,
        tallies: list[_Tally],
        socket: str | None,
        pool: ThreadPoolExecutor,
    ) -> None:
        self._model, self._tallies, self._socket, self._pool = model, tallies, socket, pool
        self._sides = [tally.side for tally in tallies if tally.side]
        self.left_out: dict[str, str] = {}
        self.divergences: list[Divergence] = []
        self.outputs: dict[str, str] = {}

    def ask(self, prompt: Prompt) -> None:
        scripts = [] if self._socket else Scripts(self._model, self._sides[0]).of(prompt)
        if not (scripts or self._socket):
            self.left_out[prompt.id] = "the chat template cannot render such an answer."
            return
        order = Order("", [each.text for each in scripts], self._socket)
        format = self._model.format
        is_left_out = True
        for mode in ORDINARY:
            asked = [self._pool.submit(side.ask, prompt, mode, order) for side in self._sides]
            exchanges = [each.result() for each in asked]
            judgements = [
                judging.of_script(prompt, format, scripts, exchange)
                if scripts
                else judging.of_generated(prompt, format, exchange)
                for exchange in exchanges
            ]
            for tally, each in zip(self._tallies, judgements, strict=True):
                tally.results.append((prompt.id, mode, each.differences))
            is_left_out &= all(each.is_off_task for each in judgements) or _both_refuse(exchanges)
            self.outputs[prompt.id] = exchanges[-1].text
            if len(exchanges) == 2 and not judgements[0].differences:
                self.divergences += divergences(prompt.id, mode, *exchanges)
        if is_left_out:
            self.left_out[prompt.id] = _why_left_out(exchanges[-1], bool(scripts))


def _why_left_out(exchange: Exchange, is_scripted: bool) -> str:
    if exchange.trace is None:
        return f"both servers reject the request: {exchange.reply.error}"
    if is_scripted:
        return "the engine's own grammar forbids the answer that the chat template renders."
    return f"the model wrote {exchange.text!r}."


def _both_refuse(exchanges: Sequence[Exchange]) -> bool:
    """Whether the engine rejects this request for this model, regardless of the parser."""
    errors = {exchange.reply.error for exchange in exchanges}
    is_unanswered = not any(exchange.trace for exchange in exchanges)
    return len(exchanges) == 2 and len(errors) == 1 and is_unanswered
