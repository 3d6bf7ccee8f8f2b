"""Tells a reasoning tag that does its job from one that a text only speaks of."""

import re

_FENCE = "```"
_QUOTES = {'""', "''", "``", "“”", "\u2018\u2019", "()"}
_BEFORE_AN_OPENING_QUOTE = re.compile(r"[\s(\[{=,:*+]?")
_AFTER_A_WORD = re.compile(r"(?:[\w,:] )?")
_SENTENCE_GOES_ON = re.compile(r" [a-z(]|[.,;:?!)](?:\s|\Z)|\Z")


def is_mention(tag: re.Match[str]) -> bool:
    """Whether it is quoted, in code, or a word in the middle of a sentence."""
    before, after = tag.string[: tag.start()], tag.string[tag.end() :]
    if before[-1:] + after[:1] in _QUOTES and _BEFORE_AN_OPENING_QUOTE.fullmatch(before[-2:-1]):
        return True
    if _AFTER_A_WORD.fullmatch(before[-2:]) and _SENTENCE_GOES_ON.match(after):
        return bool(before or after)
    if "`" not in before or "`" not in after:
        return False
    line_before, line_after = before[before.rfind("\n") + 1 :], after.partition("\n")[0]
    if _has_odd_backticks(line_before) and _has_odd_backticks(line_after):
        return True
    return bool(before.count(_FENCE) % 2 and after.count(_FENCE) % 2)


def _has_odd_backticks(line: str) -> bool:
    return bool(line.replace(_FENCE, "").count("`") % 2)
