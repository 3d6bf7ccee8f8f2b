"""Weighs a model's files: a sample call first, then markers, then its config and name."""

from collections.abc import Sequence

from toolgraft._errors import UsageError
from toolgraft._registry import installed
from toolgraft.catalog import ModelFamily
from toolgraft_tools.identify import guess
from toolgraft_tools.identify.conversations import Trial, try_template
from toolgraft_tools.identify.guess import Sighting
from toolgraft_tools.identify.hints import Hints
from toolgraft_tools.identify.identity import Identity, family_reasons
from toolgraft_tools.identify.model_files import ModelFiles
from toolgraft_tools.identify.roundtrip import round_trip
from toolgraft_tools.identify.sandbox import BrokenTemplate
from toolgraft_tools.identify.turns import unread_call

_QUOTE = 160


def judge(model: str, short_name: str, files: ModelFiles) -> Identity:
    case = _Case(Hints(short_name, files))
    try:
        trial = None if files.template is None else try_template(files)
        format = case.with_template(trial) if trial else case.without_template()
    except BrokenTemplate as fault:
        raise UsageError(
            f"The chat template in {files.template_file} of {model} {fault}; "
            "mend it, or replace it with the publisher's."
        ) from None
    if format is None:
        case.note_unused_name()
        family, reasons = None, False
    else:
        family, reasons = case.family_and_reasoning(format, trial)
    evidence = tuple(case.evidence)
    return Identity(model, family, None, format, files.architectures, reasons, evidence)


class _Case:
    def __init__(self, hints: Hints) -> None:
        self.evidence: list[str] = []
        self._hints, self._files = hints, hints.files
        self._say = self.evidence.append
        self._template = f"The chat template in {self._files.template_file}"

    def without_template(self) -> str | None:
        self._say("It has no chat template.")
        return self._from_tokens() or self._from_hints()

    def with_template(self, trial: Trial) -> str | None:
        format = self._from_template(trial)
        if format is None or self._hints.break_tie([format]):
            return format
        if tags := guess.missing_signature(installed().format(format), trial.text):
            self._say(f"But {format} also has {' '.join(tags)}, and the template does not.")
            return None
        return format

    def _from_template(self, trial: Trial) -> str | None:
        trip = round_trip(trial.transcripts, trial.text)
        unread = None if trip else unread_call(trial.transcripts)
        if unread or (trip and not trip.marked):
            # A model follows its prompt's example, also where the history is written otherwise.
            shown = guess.in_text(trial.prompt, with_example=True)
            if shown and not (trip and any(each.format in trip.closest for each in shown)):
                return self._from_markers(f"{self._template} shows the model a call with", shown)
        if trip:
            self._say(f"{self._template} writes {trip.sample.label} as {_quote(trip.turn)}.")
            self._say(f"That is parsed back exactly by {_listed(trip.formats)}.")
            if trip.closest != trip.formats:
                self._say(f"Its markers and framing are closest to {_listed(trip.closest)}.")
            return self._one_of(trip.closest)
        if unread:
            self._say(f"{self._template} writes a call as {_quote(unread)}.")
            self._say("No installed format parses that back.")
            return None

        seen = guess.in_text(trial.text) or guess.reasoning_only(trial.text)
        if not trial.prompt and not seen:
            error = trial.transcripts[0].prompt.error
            raise BrokenTemplate(f"fails ({error})" if error else "leaves out the user's message")
        if trial.call_error:
            self._say(f"{self._template} fails on a sample call: {trial.call_error}.")
        elif trial.shows_tools:
            self._say(f"{self._template} lists the tools, but leaves out a sample call.")
        else:
            self._say(f"{self._template} leaves out both the tools and a sample call.")
        if seen:
            return self._from_markers("It has", seen)
        if trial.shows_tools or trial.call_error:
            return self._from_tokens() or self._from_hints()
        return self._from_tokens(without_tools=True) or self._from_hints(without_tools=True)

    def _from_markers(self, opening: str, seen: Sequence[Sighting]) -> str | None:
        formats = [each.format for each in seen]
        found = " ".join(dict.fromkeys(marker for each in seen for marker in each.markers))
        self._say(f"{opening} the markers of {_listed(formats)}: {found}.")
        return self._one_of(formats)

    def _from_tokens(self, *, without_tools: bool = False) -> str | None:
        """A model keeps its forebears' tokens, used or not, so they count for little."""
        tokens, opening = self._files.added_tokens, "Its tokenizer's added tokens include"
        seen = guess.in_tokens(tokens) or guess.reasoning_only(" ".join(tokens))
        formats = [each.format for each in seen]
        hint, source = self._hints.alone() or (None, None)
        if source == "config" and hint not in formats:
            return None
        hinted = self._hints.break_tie(formats)
        plain = len(seen) == 1 and len(seen[0].markers) > 1
        if plain or (seen and not without_tools and (hinted or len(seen) > 1)):
            return self._from_markers(opening, seen)
        return None

    def _from_hints(self, *, without_tools: bool = False) -> str | None:
        format, source = self._hints.alone() or (None, None)
        if format is None or (without_tools and format in installed().tool_calls):
            return None
        self._say(f"By its {source} alone, the format is {format}.")
        return format

    def _one_of(self, formats: Sequence[str]) -> str | None:
        if len(formats) == 1:
            return formats[0]
        format, source = self._hints.break_tie(formats) or (None, None)
        self._say(
            f"Of those, its {source} points to {format}."
            if format
            else "Neither its config nor its name tells those apart."
        )
        return format

    def note_unused_name(self) -> None:
        if named := self._hints.by_name:
            self._say(
                f"Its name suggests {named.name} ({named.format}), which its files do not bear "
                "out; it may need another chat template."
            )
        elif formats := sorted({family.format for family in self._hints.by_config}):
            self._say(f"Some models with its architecture write {_listed(formats)}.")

    def family_and_reasoning(
        self, format: str, trial: Trial | None
    ) -> tuple[ModelFamily | None, bool]:
        detectors = installed().format(format)
        tags = guess.reasoning_tags(detectors, trial.text) if trial else []
        thinking = None
        if trial and detectors.reasoning:
            thinking = detectors.reasoning.thinking_after(trial.prompt) if tags else "off"
        family = self._hints.family(format, thinking, bool(tags))

        if not detectors.tool_calls or thinking == "open":
            reasons = True
        elif trial is None:
            reasons = family_reasons(family) if family else detectors.reasoning is not None
        elif family and family is self._hints.by_name and not family_reasons(family):
            # Such a model's template may name the tags only to strip them from the history.
            switches = filter(None, (each.thinking_switch for each in installed().families(format)))
            reasons = bool(tags) and any(switch in trial.text for switch in switches)
        elif family and self._hints.points_to(family) and len(installed().families(format)) == 1:
            # A model may write tags that its template never names. This format has no other kind.
            reasons = bool(tags) or family.thinking != "off"
        else:
            reasons = bool(tags)
        if tags and reasons and detectors.tool_calls:
            self._say(f"It reasons: the template has {' '.join(tags)}.")
        if family and self._hints.points_to(family):
            self._say(f"Its family is {family.name}.")
        elif family:
            self._say(f"It is of no known family, so {family.name} stands in for one.")
        return family, reasons


def _listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _quote(text: str) -> str:
    return repr(text[:_QUOTE] + ("..." if len(text) > _QUOTE else ""))
