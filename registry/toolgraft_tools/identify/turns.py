"""Extracts the assistant's turn from a rendered conversation.

The role header and the end-of-turn tokens differ between templates. They are found by comparison:
they are what a turn with calls has in common with the bare prompt and with a plain answer.
"""

import re
from collections.abc import Iterator, Sequence

from toolgraft_tools.identify.conversations import (
    ANSWER,
    ONE_STRING,
    QUESTION,
    SAMPLES,
    VALUE,
    Transcript,
)

MAX_TURN = 4000
MARKER = re.compile(r"""<[^\s<>"]{1,80}>|\[/?[A-Z_]{2,40}\]|```\w+""")
_WORD = re.compile(rf"{MARKER.pattern}|\w+|\S")
_CLOSES_A_CALL = re.compile("/|call", re.IGNORECASE)


def after_question(conversation: str) -> str:
    """Return the text that follows the user's message."""
    return conversation.rpartition(QUESTION)[2][:MAX_TURN] if QUESTION in conversation else ""


def candidate_turns(conversation: str, transcript: Transcript) -> Iterator[tuple[str, str]]:
    """Yield each way to split the text into the end of a prompt and a turn, longest turn first."""
    text = after_question(conversation)
    words = list(_WORD.finditer(text))
    spelled = [word[0] for word in words]
    before, _, after = after_question(transcript.answer.text).partition(ANSWER)
    prompt, header, footer = map(
        _WORD.findall, (after_question(transcript.prompt.text), before, after)
    )

    ends = [len(words) - _common_prefix(spelled[::-1], footer[::-1])]
    # A turn with calls may end with different tokens than an answer, so also try it without its
    # last few markers. A marker that closes a call belongs to the turn.
    while ends[-1] and len(ends) <= 3 and MARKER.fullmatch(last := spelled[ends[-1] - 1]):
        if last not in prompt + footer and _CLOSES_A_CALL.search(last):
            break
        ends.append(ends[-1] - 1)
    for start in sorted({_common_prefix(spelled, prompt), _common_prefix(spelled, header)}):
        for end in ends:
            if start < end:
                offset = words[start].start()
                yield text[:offset], text[offset : words[end - 1].end()]


def unparsed_call(transcripts: Sequence[Transcript]) -> str | None:
    """Return the turn for the simplest sample call, if the template renders calls at all."""
    for transcript in transcripts:
        for _, turn in candidate_turns(
            transcript.calls[SAMPLES.index(ONE_STRING)].text, transcript
        ):
            if VALUE in turn:
                return turn
    return None


def _common_prefix(one: list[str], other: list[str]) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((n for n, (a, b) in pairs if a != b), min(len(one), len(other)))
