"""Cuts what the assistant wrote out of a whole conversation.

The role's header and the end of the turn are what a turn with calls has in common with the prompt,
and with a turn that only answers.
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
MARK = re.compile(r"""<[^\s<>"]{1,80}>|\[/?[A-Z_]{2,40}\]|```\w+""")
_WORD = re.compile(rf"{MARK.pattern}|\w+|\S")
_CLOSES_A_CALL = re.compile("/|call", re.IGNORECASE)


def reply(conversation: str) -> str:
    """All that follows the user's message."""
    return conversation.rpartition(QUESTION)[2][:MAX_TURN] if QUESTION in conversation else ""


def cuts(conversation: str, transcript: Transcript) -> Iterator[tuple[str, str]]:
    """Each way to read it as the end of a prompt, and a turn. The longest turn is first."""
    text = reply(conversation)
    words = list(_WORD.finditer(text))
    spelled = [word[0] for word in words]
    before, _, after = reply(transcript.answer.text).partition(ANSWER)
    prompt, header, footer = map(_WORD.findall, (reply(transcript.prompt.text), before, after))

    ends = [len(words) - _shared(spelled[::-1], footer[::-1])]
    # A turn with calls may end in other tokens than an answer does.
    while ends[-1] and len(ends) <= 3 and MARK.fullmatch(last := spelled[ends[-1] - 1]):
        if last not in prompt + footer and _CLOSES_A_CALL.search(last):
            break
        ends.append(ends[-1] - 1)
    for start in sorted({_shared(spelled, prompt), _shared(spelled, header)}):
        for end in ends:
            if start < end:
                offset = words[start].start()
                yield text[:offset], text[offset : words[end - 1].end()]


def unread_call(transcripts: Sequence[Transcript]) -> str | None:
    """The turn of a simple call, if the template writes calls at all."""
    for transcript in transcripts:
        for _, turn in cuts(transcript.calls[SAMPLES.index(ONE_STRING)].text, transcript):
            if VALUE in turn:
                return turn
    return None


def _shared(one: list[str], other: list[str]) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((n for n, (a, b) in pairs if a != b), min(len(one), len(other)))
