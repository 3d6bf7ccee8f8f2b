"""Follows each path through a script.

A condition is evaluated if the script's text determines it. Any other condition is a fork: the
script is read once for each outcome. Every branch is therefore seen once, though not every
combination of branches.
"""

import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from toolgraft_tools.doctor.launch import limits
from toolgraft_tools.doctor.launch.context import Command, Context
from toolgraft_tools.doctor.launch.shell.parser import Parser
from toolgraft_tools.doctor.launch.shell.scanner import ASSIGNMENT, Block, If, Node, Simple
from toolgraft_tools.doctor.launch.shell.state import BUILTINS, State, declare, run_builtin, source
from toolgraft_tools.doctor.launch.text import Files, Span, Text, Word, joined

_BROKEN_CONTINUATION = (
    "a flag begins a new command here, so the server never gets it; end the previous line with a "
    "backslash, with no space, comment or empty line after it"
)
_CRLF = r"(?m)^(?![ \t]*#(?!!)).*\r\n"  # it does no harm in a comment
_INSTALLS = r"install|sync|toolgraft|.*\.sh"  # any script of the user's may install packages


def commands(script: Text, context: Context, files: Files, *argv: Word) -> Iterator[Command]:
    """Yield the commands of every path. `argv` is the script's name and its known arguments."""
    private = {k: [word.text for word in v] for k, v in (("0", argv[:1]), ("@", argv[1:])) if v}
    trees: dict[tuple[str, Span | None], list[Node]] = {}
    plans: list[frozenset[Hashable]] = [frozenset()]
    tried: set[Hashable] = set()
    walks: list[_Walk] = []
    while plans and (limits.has_room() or not walks):
        walk = _Walk(files, trees, plans.pop(0), State(context, dict(private)))
        walk.script(script)
        walks.append(walk)
        plans += (walk.taken | {fork} for fork in walk.passed if fork not in tried)
        tried.update(walk.passed)
    # A command after `exit` counts only if no other path reaches it. That happens when a check for
    # a variable fails here but would pass where the script really runs.
    reached = {id(node) for walk in walks for node, _, after_exit in walk.found if not after_exit}
    for walk in walks:
        for node, each, after_exit in walk.found:
            if not (after_exit and id(node) in reached):
                unread = each.context.with_unread("A part of the script's many branches")
                yield replace(each, context=unread) if plans else each


@dataclass
class _Walk:
    """One path through the script. It takes the forks in `taken`, and records the rest."""

    files: Files
    trees: dict[tuple[str, Span | None], list[Node]]
    taken: frozenset[Hashable]
    state: State
    passed: dict[Hashable, None] = field(default_factory=dict)
    found: list[tuple[Simple, Command, bool]] = field(default_factory=list)
    functions: dict[str, Node] = field(default_factory=dict)
    has_exited: bool = False

    def script(self, text: Text) -> bool | None:
        key = text.value, text.span
        whole = key[1] and self.files[key[1].source]
        if whole and whole.text is text and re.search(_CRLF, whole.content):
            self.state.context = replace(self.state.context, crlf=whole.name)
        if key not in self.trees:
            self.trees[key] = Parser(text, self.files).block()
        return self.block(self.trees[key])

    def block(self, nodes: Sequence[Node]) -> bool | None:
        """Return whether the last command succeeds, or None if that is unknown."""
        status: bool | None = True
        for node in nodes:
            status = self.run(node)
        return status

    def holds(self, condition: list[Node]) -> bool:
        if (status := self.block(condition)) is None:
            # Two conditions that test the same thing are one fork, and so agree on every path.
            last = condition[-1]
            fork = tuple(w.raw.value for w in last.words) if isinstance(last, Simple) else id(last)
            self.passed[fork] = None
            return fork in self.taken
        return status

    def run(self, node: Node) -> bool | None:
        match node:
            case Simple([first, *_]):
                with self.files.step(first.raw):
                    return self.simple(node)
            case If(branches):
                return self.block(next((body for test, body in branches if self.holds(test)), []))
            case Block("function", body, name):
                self.functions[name] = body[0]
            case Block("for", body, name, values):
                for each in self.state.expand(values) or [Word(Text.unknown(name))]:
                    with self.files.step(each.text):
                        self.state.store(name, each.text)
                        self.block(body)
            case Block(kind, body):
                outer = self.state.copy(), self.has_exited
                status = self.block(body) if body else None
                if kind == "subshell":
                    self.state, self.has_exited = outer
                return status
        return True

    def simple(self, node: Simple) -> bool | None:
        others = (n for n, word in enumerate(node.words) if not ASSIGNMENT.match(word.raw.value))
        count = next(others, None)
        for part in (part for word in node.words[:count] for part in word.parts):
            if part.body:  # as in ID=$(docker run ...)
                self.run(Block("subshell", part.body))
        own = self.state if count is None else self.state.copy()
        for word in node.words[:count]:
            own.assign(word, export=count is not None)
        if count is None or declare(self.state, self.files, node.words[count:]):
            return True
        words = self.state.expand(node.words[count:])
        match [word.value for word in words]:
            case []:
                return True
            case [name, *_] if name in self.functions:
                self.call(name, words[1:])
            case ["exit", *_]:
                self.has_exited = True
            case ["eval", *_]:
                return self.script(joined((word.text for word in words[1:]), " "))
            case ["source" | ".", path, *rest]:
                text = source(self.state, self.files, path, rest)
                return True if text is None else self.script(text)
            case ["conda" | "mamba" | "micromamba", "activate", *names]:
                context = self.state.context
                self.state.context = context.activated(context.conda_prefix(["base", *names][-1]))
                return True
            case [name, *_] if re.fullmatch(BUILTINS, name):
                return run_builtin(self.state, name, words[1:])
            case _:
                error = node.stray and self.files.error(node.stray, _BROKEN_CONTINUATION)
                command = Command(words, own.context, error or None)
                self.found.append((node, command, self.has_exited))
                self.has_exited |= words[0].value == "exec" and len(words) > 1
                if any(re.fullmatch(_INSTALLS, word.value) for word in words):
                    self.state.context = replace(self.state.context, adds_packages=True)
        return None

    def call(self, name: str, arguments: list[Word]) -> None:
        body, outer = self.functions.pop(name), self.state.private.get("@")  # no recursion
        self.state.private["@"] = [each.text for each in arguments]
        self.run(body)
        self.functions[name] = body
        self.state.private.pop("@", None)
        self.state.private |= {} if outer is None else {"@": outer}
