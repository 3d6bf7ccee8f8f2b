"""Decides a format from a model's files: by sample calls, then markers, then config and name."""

from collections.abc import Sequence

from toolgraft._errors import UsageError
from toolgraft._registry import installed
from toolgraft.catalog import ModelFamily
from toolgraft_tools.identify import guess
from toolgraft_tools.identify.conversations import Renderings, render_samples
from toolgraft_tools.identify.hints import Hints
from toolgraft_tools.identify.identity import Identity, family_reasons
from toolgraft_tools.identify.model_files import ModelFiles
from toolgraft_tools.identify.roundtrip import round_trip
from toolgraft_tools.identify.sandbox import BrokenTemplate
from toolgraft_tools.identify.turns import unparsed_call

_QUOTE = 160


def identify_from_files(model: str, short_name: str, files: ModelFiles) -> Identity:
    evidence = _Evidence(Hints(short_name, files))
    try:
        renderings = None if files.template is None else render_samples(files)
        format = evidence.with_template(renderings) if renderings else evidence.without_template()
    except BrokenTemplate as error:
        raise UsageError(
            f"The chat template in {files.template_file} of {model} {error}; "
            "fix it, or replace it with the publisher's."
        ) from None
    if format is None:
        evidence.note_unused_name()
        family, reasons = None, False
    else:
        family, reasons = evidence.family_and_reasoning(format, renderings)
    notes = tuple(evidence.notes)
    return Identity(
        model, family, None, format, files.architectures, reasons, notes, evidence.is_guess
    )


class _Evidence:
    """Weighs the evidence for one model, and records each step as a sentence for the user."""

    def __init__(self, hints: Hints) -> None:
        self.notes: list[str] = []
        self.is_guess = False
        self._hints, self._files = hints, hints.files
        self._note = self.notes.append
        self._template = f"The chat template in {self._files.template_file}"

    def without_template(self) -> str | None:
        self._note("It has no chat template.")
        return self._from_tokens() or self._from_hints()

    def with_template(self, renderings: Renderings) -> str | None:
        format = self._from_template(renderings)
        # A format that the config or the name confirms needs no further check.
        if format is None or self._hints.break_tie([format]):
            return format
        if tags := guess.missing_answer_tags(installed().format(format), renderings.text):
            self._note(f"But {format} also has {' '.join(tags)}, and the template does not.")
            return None
        return format

    def _from_template(self, renderings: Renderings) -> str | None:
        trip = round_trip(renderings.transcripts, renderings.text)
        unparsed = None if trip else unparsed_call(renderings.transcripts)
        if unparsed or (trip and not trip.marked):
            # A model follows the example in its prompt, even if the template renders earlier calls
            # differently.
            shown = guess.from_template(renderings.prompt, needs_example=True)
            if shown and not (trip and any(each in trip.closest for each in shown)):
                return self._from_guesses(f"{self._template} shows the model a call with", shown)
        if trip:
            self._note(f"{self._template} writes {trip.sample.label} as {_quote(trip.turn)}.")
            self._note(f"That is parsed back exactly by {_listed(trip.formats)}.")
            if trip.closest != trip.formats:
                self._note(f"Its markers and framing are closest to {_listed(trip.closest)}.")
            return self._one_of(trip.closest)
        if unparsed:
            self._note(f"{self._template} writes a call as {_quote(unparsed)}.")
            self._note("No installed format parses that back.")
            return None

        seen = guess.from_template(renderings.text) or guess.from_reasoning_tags(renderings.text)
        if not renderings.prompt and not seen:
            error = renderings.transcripts[0].prompt.error
            raise BrokenTemplate(f"fails ({error})" if error else "leaves out the user's message")
        if renderings.call_error:
            self._note(f"{self._template} fails on a sample call: {renderings.call_error}.")
        elif renderings.shows_tools:
            self._note(f"{self._template} lists the tools, but leaves out a sample call.")
        else:
            self._note(f"{self._template} leaves out both the tools and a sample call.")
        if seen:
            return self._from_guesses("It has", seen)
        if renderings.shows_tools or renderings.call_error:
            return self._from_tokens() or self._from_hints()
        return self._from_tokens(without_tools=True) or self._from_hints(without_tools=True)

    def _from_guesses(self, opening: str, seen: guess.Guesses) -> str | None:

        found = " ".join(dict.fromkeys(marker for markers in seen.values() for marker in markers))
        self._note(f"{opening} the markers of {_listed([*seen])}: {found}.")
        return self._one_of([*seen])

    def _from_tokens(self, *, without_tools: bool = False) -> str | None:
        """Added tokens are weak evidence: a model keeps its base model's tokens, used or not."""
        tokens, opening = self._files.added_tokens, "Its tokenizer's added tokens include"
        seen = guess.from_tokens(tokens) or guess.from_reasoning_tags(" ".join(tokens))
        hint, source = self._hints.alone() or (None, None)
        # The config outweighs tokens that point to another format.
        if source == "config" and hint not in seen:
            return None
        hinted = self._hints.break_tie(seen)
        is_clear = len(seen) == 1 and all(len(markers) > 1 for markers in seen.values())
        if is_clear or (seen and not without_tools and (hinted or len(seen) > 1)):
            return self._from_guesses(opening, seen)
        return None

    def _from_hints(self, *, without_tools: bool = False) -> str | None:
        format, source = self._hints.alone() or (None, None)
        # A template that ignores tools rules out a format with tool calls.
        if format is None or (without_tools and format in installed().tool_calls):
            return None
        self._note(f"By its {source} alone, the format is {format}.")
        self.is_guess = source == "name"
        return format

    def _one_of(self, formats: Sequence[str]) -> str | None:
        if len(formats) == 1:
            return formats[0]
        format, source = self._hints.break_tie(formats) or (None, None)
        self._note(
            f"Of those, its {source} points to {format}."
            if format
            else "Neither its config nor its name distinguishes them."
        )
        return format

    def note_unused_name(self) -> None:
        if named := self._hints.by_name:
            self._note(
                f"Its name suggests {named.name} ({named.format}), but its files do not "
                "confirm that; it may need a different chat template."
            )
        elif formats := sorted({family.format for family in self._hints.by_config}):
            self._note(f"Some models with its architecture write {_listed(formats)}.")

    def family_and_reasoning(
        self, format: str, renderings: Renderings | None
    ) -> tuple[ModelFamily | None, bool]:
        """Return the likeliest family, and whether the model needs a reasoning parser."""
        detectors = installed().format(format)
        tags = guess.reasoning_tags(detectors, renderings.text) if renderings else []
        thinking = None
        if renderings and detectors.reasoning:
            thinking = detectors.reasoning.thinking_after(renderings.prompt) if tags else "off"
        family = self._hints.family(format, thinking, bool(tags))

        if not detectors.tool_calls or thinking == "open":
            reasons = True
        elif renderings is None:
            reasons = family_reasons(family) if family else detectors.reasoning is not None
        elif family and family is self._hints.by_name and not family_reasons(family):
            # Such a model's template may name the tags only to strip them from the history.
            switches = filter(None, (each.thinking_switch for each in installed().families(format)))
            reasons = bool(tags) and any(switch in renderings.text for switch in switches)
        elif family and self._hints.points_to(family) and len(installed().families(format)) == 1:
            # A model may write tags that its template never mentions. The format has only this
            # family, so trust what the catalogue says about it.
            reasons = bool(tags) or family.thinking != "off"
        else:
            reasons = bool(tags)
        if tags and reasons and detectors.tool_calls:
            self._note(f"It reasons: the template has {' '.join(tags)}.")
        if family and self._hints.points_to(family):
            self._note(f"Its family is {family.name}.")
        elif family:
            self._note(f"Its family is unknown, so the defaults of {family.name} are used.")
        return family, reasons


def _listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _quote(text: str) -> str:
    return repr(text[:_QUOTE] + ("..." if len(text) > _QUOTE else ""))
