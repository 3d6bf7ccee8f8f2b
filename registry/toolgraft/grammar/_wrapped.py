"""Arguments that the model wrapped in one more object: {"arguments": {...}}."""

import json
import re

from toolgraft.grammar._schema import Schema

_KEYS = ("arguments", "parameters", "args", "params", "input", "kwargs", "properties")
WRAPPER = re.compile(rf'\{{\s{{0,16}}"({"|".join(_KEYS)})"\s{{0,4}}:\s{{0,4}}(?=[{{"])')
_UNDECIDED = re.compile(r'(?:\{\s{0,16}(?:"([a-z]{0,10})(?:"\s{0,4}(?::\s{0,4})?)?)?)?')
_MAX_START = 48
# Integers stay text here: Python refuses to convert very long ones.
_DECODER = json.JSONDecoder(parse_int=str)


def may_be_wrapped(arguments: list[str], schema: Schema) -> bool:
    """Whether arguments that begin so must be seen whole before any of them is sent."""
    start = "".join(piece[:_MAX_START] for piece in arguments[:_MAX_START])
    if undecided := _UNDECIDED.fullmatch(start):
        return bool(schema.declared) and any(key.startswith(undecided[1] or "") for key in _KEYS)
    return _is_wrapper(WRAPPER.match(start), schema)


def unwrapped(wrapper: re.Match[str], schema: Schema) -> str | None:
    """The inner object, if it is all that the wrapper holds and has only the tool's parameters."""
    if not _is_wrapper(wrapper, schema):
        return None
    arguments = wrapper.string
    inner, end = _DECODER.raw_decode(arguments, wrapper.end())
    text = arguments[wrapper.end() : end]
    if isinstance(inner, str):
        try:
            text = inner.strip()
            text.encode()  # raises for half a surrogate pair
            inner = json.loads(text, parse_int=str, parse_constant=int)  # which refuses NaN
        except (ValueError, RecursionError):
            return None
    fits = isinstance(inner, dict) and inner.keys() <= schema.declared
    return text if fits and arguments[end:].strip() == "}" else None


def _is_wrapper(start: re.Match[str] | None, schema: Schema) -> bool:
    return start is not None and bool(schema.declared) and start[1] not in schema.declared
