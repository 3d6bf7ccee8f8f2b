"""The streaming response parser of transformers, with the templates that its own server uses."""

import json

from transformers.cli.serving.utils import _RESPONSE_TEMPLATE_FALLBACKS
from transformers.utils.chat_parsing import ResponseParser

TYPES = {"hermes": "qwen3", "qwen3_xml": "qwen3_5"}


class Peer:
    def __init__(self, format):
        (template,) = (t for k, t in _RESPONSE_TEMPLATE_FALLBACKS.items() if TYPES[format] in k)
        self.parser = ResponseParser(template, prefix="")

    def prepare(self, delta, last):
        return delta, last

    def step(self, delta, last):
        self.parser.feed(delta)
        return self.parser.finalize()[0] if last else None

    def collect(self, message, collected):
        if message:
            collected.reasoning.append(message.get("reasoning_content", ""))
            collected.content.append(message.get("content", ""))
            for index, call in enumerate(message.get("tool_calls", ())):
                function = call["function"]
                collected.call(index, function["name"], json.dumps(function["arguments"]))
