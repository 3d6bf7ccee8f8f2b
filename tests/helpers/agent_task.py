"""A task for an agent: write one file. The scripted model may get its first call wrong."""

import json
from dataclasses import dataclass, field
from typing import NamedTuple

import anthropic
import openai

from engine_support import VOCABULARY
from toolgraft.adapter._script import write_script_as_text
from toolgraft.grammar import DEFAULT_HOLD

PATH, ANSWER = "notes.txt", "It is written."
SHORT = "First line. Then the last line."
LONG = "First line. " + "location " * (DEFAULT_HOLD // 8) + "Then the last line."
_PLACEHOLDER = "SCRIPT_GOES_HERE"
_LIMITS = {"completions": "max_tokens", "messages": "max_tokens", "responses": "max_output_tokens"}


class Model(NamedTuple):
    format: str
    template: str
    stock_parsers: dict[str, str]
    opening: str
    """What the model writes before its answer."""
    call: str
    """A well-formed call, with TEXT in place of the file's text."""
    mistakes: dict[str, str]
    """The replacements that make the call malformed beyond repair, late in the text."""


JSON = Model(
    "hermes",
    "qwen3",
    {"vllm": "hermes", "sglang": "qwen"},
    "<think>\nGo on.\n</think>\n\n",
    '<tool_call>\n{"name": "write_file", "arguments": {"path": "notes.txt", "text": "TEXT"}}\n'
    "</tool_call>",
    {"Then": '"Stop" Then'},
)
XML = Model(
    "qwen3_xml",
    "qwen3_6",
    {"vllm": "qwen3_coder", "sglang": "qwen3_coder"},
    "Go on.\n</think>\n\n",
    "<tool_call>\n<function=write_file>\n<parameter=path>\nnotes.txt\n</parameter>\n"
    "<parameter=text>\nTEXT\n</parameter>\n</function>\n</tool_call>",
    {"\n</parameter>\n</function>": "\n</function>", "Then": "\n</parameter>\nThen"},
)


class Fault(NamedTuple):
    kind: str
    text: str
    cut_at: int | None = None
    """Where a truncated call ends. By default, late in the text."""


FAULTS = {
    "well-formed": Fault("none", LONG),
    "malformed-short": Fault("malformed", SHORT),
    "malformed-long": Fault("malformed", LONG),
    "truncated-short": Fault("truncated", SHORT),
    "truncated-long": Fault("truncated", LONG),
}

FINISHES, RETRIES, STOPS, RAISES = "finishes", "retries", "stops", "raises"
REFUSED, RUNS_IT = "HTTP error", "runs it"


@dataclass
class Task:
    port: int
    model: Model
    fault: Fault
    streams: bool
    has_required: bool = True
    tokens_per_step: int = 1
    requests: list[dict] = field(default_factory=list)
    runs: list[tuple[int, str, str]] = field(default_factory=list)
    """For each run of the tool: the number of requests so far, and the arguments."""
    answer: str | None = None
    error: Exception | None = None

    prompt = f"Write the notes. {_PLACEHOLDER}"

    @property
    def tool(self):
        def write_file(path: str, text: str) -> str:
            """Write a file."""
            self.runs.append((len(self.requests), path, text))
            return "Written."

        if not self.has_required:
            write_file.__defaults__ = ("untitled.txt", "")
        return write_file

    @property
    def declaration(self):
        properties = {"path": {"type": "string"}, "text": {"type": "string"}}
        required = list(properties) if self.has_required else []
        parameters = {"type": "object", "properties": properties, "required": required}
        return {"name": "write_file", "description": "Write a file.", "parameters": parameters}

    def connection(self, http_class, path=""):
        """A client's options. Its HTTP client adds the model's next turn to each request."""
        task = self

        class Scripting(http_class):
            def send(self, request, **options):
                assert (request.url.host, request.url.port) == ("127.0.0.1", task.port)
                body = task._with_script(request.url.path, request.content.decode())
                del request.headers["content-length"]
                scripted = self.build_request(
                    request.method, request.url, headers=request.headers, json=body
                )
                return super().send(scripted, **options)

        return {
            "base_url": f"http://127.0.0.1:{self.port}{path}",
            "api_key": "unused",
            "max_retries": 0,
            "http_client": Scripting(trust_env=False, timeout=60),
        }

    def _with_script(self, path, body):
        assert _PLACEHOLDER in body, "a prompt without a script would stop the shared server"
        self.requests.append(json.loads(body))
        assert bool(self.requests[-1].get("stream")) == self.streams
        tokens = self._next_turn()
        size = self.tokens_per_step if self.streams else len(tokens)
        script = write_script_as_text([tokens[n : n + size] for n in range(0, len(tokens), size)])
        limit = len(tokens) + (tokens[-1] == VOCABULARY.end_token)
        scripted = json.loads(body.replace(_PLACEHOLDER, script))
        return scripted | {_LIMITS[path.rpartition("/")[2]]: limit}

    def _next_turn(self):
        """The fault first, then a correct call, and the answer once the tool has run."""
        model, kind = self.model, self.fault.kind if len(self.requests) == 1 else "none"
        text = ANSWER if self.runs else model.call.replace("TEXT", self.fault.text)
        if kind == "truncated":
            return VOCABULARY.encode(
                model.opening + text[: self.fault.cut_at or text.index(" the")]
            )
        for correct, wrong in model.mistakes.items() if kind == "malformed" else ():
            text = text.replace(correct, wrong)
        return [*VOCABULARY.encode(model.opening + text), VOCABULARY.end_token]

    def outcome_with(self, client):
        try:
            self.answer = client(self)
        except (AssertionError, ImportError):
            raise
        except Exception as error:  # each framework has its own
            self.error = error
        first_good_turn = 1 if self.fault.kind == "none" else 2
        if self.runs not in ([], [(first_good_turn, PATH, self.fault.text)]):
            return RUNS_IT
        if self.error:
            causes = self.error, self.error.__cause__
            statuses = openai.APIStatusError, anthropic.APIStatusError
            return REFUSED if any(isinstance(each, statuses) for each in causes) else RAISES
        # Some stock parsers leave the reasoning in the answer, but the task is still done.
        if self.runs and (self.answer or "").endswith(ANSWER):
            return FINISHES if self.fault.kind == "none" else RETRIES
        return STOPS
