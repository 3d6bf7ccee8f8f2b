"""A script that renders one chat template as transformers does, in Jinja's sandbox.

It reads a JSON request from standard input. It prints a `text` or an `error` for each conversation,
or a single `failure` if the template cannot be used at all.
"""

import json
import resource
import sys
from contextlib import suppress
from datetime import datetime
from typing import Any, NoReturn

from jinja2 import TemplateAssertionError, TemplateError, TemplateSyntaxError, nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment


class Generation(Extension):
    """The tag that marks the assistant's tokens for training. It changes no text."""

    tags = {"generation"}  # noqa: RUF012 (as the base class has it)

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        return nodes.Scope(body, lineno=line)


class TooLong(Exception):
    pass


def raise_exception(message: object) -> NoReturn:
    raise TemplateError(str(message))


def tojson(
    value: Any,
    ensure_ascii: bool = False,
    indent: int | None = None,
    separators: tuple[str, str] | None = None,
    sort_keys: bool = False,
) -> str:
    return json.dumps(
        value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys
    )


def environment() -> ImmutableSandboxedEnvironment:
    sandbox = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=[Generation, loopcontrols]
    )
    sandbox.filters["tojson"] = tojson
    sandbox.globals["raise_exception"] = raise_exception
    sandbox.globals["strftime_now"] = lambda pattern: datetime.now().strftime(pattern)
    return sandbox


def render_all(source: str, conversations: list[Any], max_length: int) -> list[dict[str, str]]:
    try:
        template = environment().from_string(source)
    except TemplateAssertionError as error:  # a filter that the model's own code may define
        return [{"error": describe(error)}] * len(conversations)

    results = []
    for variables in conversations:
        try:
            text = template.render(variables)
        except MemoryError:
            raise
        except Exception as error:
            results.append({"error": describe(error)})
            continue
        if len(text) > max_length:
            raise TooLong
        results.append({"text": text})
    return results


def describe(error: Exception) -> str:
    return " ".join(str(error)[:200].split()).rstrip(".") or type(error).__name__


def answer(request: dict[str, Any]) -> dict[str, Any]:
    seconds, megabytes, length = request["seconds"], request["megabytes"], request["length"]
    limits = {
        resource.RLIMIT_CORE: 0,
        resource.RLIMIT_CPU: seconds,
        resource.RLIMIT_AS: megabytes << 20,
    }
    for kind, most in limits.items():
        with suppress(ValueError, OSError):  # the limit is lower already, or unsupported
            resource.setrlimit(kind, (most, most))
    try:
        return {"results": render_all(request["template"], request["conversations"], length)}
    except TemplateSyntaxError as error:
        return {"failure": f"is not valid Jinja (line {error.lineno}: {describe(error)})"}
    except MemoryError:
        return {"failure": f"needs more than {megabytes} MB of memory for a short conversation"}
    except TooLong:
        return {"failure": f"writes more than {length:,} characters for a short conversation"}
    except Exception as error:  # Python's own limits, such as on nesting
        return {"failure": f"cannot be compiled ({describe(error)})"}


if __name__ == "__main__":
    print(json.dumps(answer(json.load(sys.stdin))))
