"""Masks a launch's secrets in everything that the doctor prints.

A secret is recognized by its value, if a flag or variable with a name like `key` or `token` held
it, and otherwise by the text around it.
"""

import re
from collections.abc import Iterable, Iterator

from toolgraft_tools.doctor.launch.arguments import Launch

MASK = "***"
_NAME = (
    r"(?i:(?:[\w.-]*(?:key|keys|token|secret|password|passwd|credentials?|auth|authorization)"
    r"|[\w.-]*[-_](?:pat|pass|pw))(?:[-_.][\w.-]*)?)"
)
_HARMLESS = r"(?i:.*(?:tokenizer|file|[-_]path|[-_]dir|[-_]sock).*)"
_VALUE = r"""(?:\\"[^"]*"|"(?:[^"\\]|\\.)*"|'[^']*'|[^\s"',\]])+"""
_BETWEEN = r"""["']?(?:\s*,\s*|\s+)"""
_PATTERNS = [
    re.compile(pattern)
    for pattern in (
        r"(?P<lead>://)\S+(?=@)",
        r"""(?P<lead>://[^\s?]{1,2000}\?)[^\s"']+""",
        r"(?P<lead>\b(?:Bearer|Basic) )[\w.~+/=-]+",
        r"(?P<lead>\b)(?:sk-|hf_|gh[pous]_|nvapi-)[\w-]{12,}",
    )
]
_IN_FILES = [
    re.compile(
        rf"""(?P<lead>(?<![\w.-]){_NAME}\\?["']?\s*[=:](?:-(?=\S))?\s*)(?:\[[^]]*\]|{_VALUE})"""
    ),
    re.compile(rf"""(?P<lead>(?<![\w.-])(?=--){_NAME}{_BETWEEN})(?!["']?-){_VALUE}"""),
]
# A short value may also be a word in our own messages, or part of one.
_SHORTEST, _UNAMBIGUOUS = 4, 8


class Secrets:
    def __init__(self, launches: Iterable[Launch] = ()) -> None:
        values = {value for launch in launches for value in _values(launch)}
        self._values = sorted(filter(str.strip, values), key=len, reverse=True)

    def hide(self, text: str, shortest: int = _SHORTEST) -> str:
        """Mask the doctor's own sentences, which quote only names, paths and images."""
        for pattern in _PATTERNS:
            text = pattern.sub(rf"\g<lead>{MASK}", text)
        for value in (each for each in self._values if len(each) >= shortest):
            alone = rf"(?<![\w/.]){re.escape(value)}(?![\w/])"
            text = (
                text.replace(value, MASK)
                if len(value) >= _UNAMBIGUOUS
                else re.sub(alone, MASK, text)
            )
        return text

    def hide_line(self, line: str) -> str:
        """Mask a line from the user's file or command, which needs stricter rules."""
        line = self.hide(line, shortest=2)
        for pattern in _IN_FILES:
            line = pattern.sub(rf"\g<lead>{MASK}", line)
        return line


def _is_secret(name: str) -> bool:
    return bool(re.fullmatch(_NAME, name[:200])) and not re.fullmatch(_HARMLESS, name)


def _values(launch: Launch) -> Iterator[str]:
    for flag in launch.flags:
        if _is_secret(flag.name):
            yield from (word.value for word in flag.values if word is not launch.model)
    yield from (text.value for name, text in launch.context.variables.items() if _is_secret(name))
