"""Follows each path through a script.

A condition is evaluated if the script's text determines it. Any other condition is a fork: the
script is read once for each outcome. Every branch is therefore seen once, though not every
combination of branches.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from toolgraft_tools.doctor.launch.context import Command, Context
from toolgraft_tools.doctor.launch.shell import builtins
from toolgraft_tools.doctor.launch.shell.parser import Parser
from toolgraft_tools.doctor.launch.shell.scanner import ASSIGNMENT
from toolgraft_tools.doctor.launch.shell.state import State
from toolgraft_tools.doctor.launch.shell.syntax_tree import (
    Case,
    Chain,
    For,
    Function,
    Group,
    If,
    Node,
    Not,
    Simple,
    Substitution,
)
from toolgraft_tools.doctor.launch.sources import Files
from toolgraft_tools.doctor.launch.text import Span, Text, Word, joined, unknowns, words_of

_BROKEN_CONTINUATION = (
    "a flag begins a new command here, so the server never gets it; end the previous line with a "
    "backslash, with no space, comment or empty line after it"
)
Fork = tuple[int, int]
"""A node's id, and the index of one of its conditions."""


def commands(
    script: Text,
    context: Context,
    files: Files,
    name: str = "sh",
    arguments: Sequence[Word] | None = None,
) -> Iterator[Command]:
    """Yield the commands of every path. With no `arguments`, the script's are unknown."""
    private = {"0": words_of([name])} | ({} if arguments is None else {"@": list(arguments)})
    trees: dict[tuple[str, Span | None], list[Node]] = {}
    plans: list[frozenset[Fork]] = [frozenset()]
    tried: set[Fork] = set()
    walks = []
    while plans:
        walk = _Walk(files, trees, plans.pop(0), State(context, dict(private)))
        walk.script(script)
        walks.append(walk)
        plans += (walk.taken | {fork} for fork in walk.passed if fork not in tried)
        tried.update(walk.passed)
    # A command after `exit` counts only if no other path reaches it. That happens when a check for
    # a variable fails here but would pass where the script really runs.
    reached = {id(node) for walk in walks for node, _, after_exit in walk.found if not after_exit}
    for walk in walks:
        yield from (
            each
            for node, each, after_exit in walk.found
            if not (after_exit and id(node) in reached)
        )


@dataclass
class _Walk:
    """One path through the script. It takes the forks in `taken`, and records the rest."""

    files: Files
    trees: dict[tuple[str, Span | None], list[Node]]
    taken: frozenset[Fork]
    state: State
    passed: dict[Fork, None] = field(default_factory=dict)
    found: list[tuple[Simple, Command, bool]] = field(default_factory=list)
    functions: dict[str, Node] = field(default_factory=dict)
    has_exited: bool = False

    def script(self, text: Text) -> bool | None:
        key = text.value, text.span
        if key not in self.trees:
            self.trees[key] = Parser(text, self.files).block()
        return self.block(self.trees[key])

    def block(self, nodes: Sequence[Node]) -> bool | None:
        """Return whether the last command succeeds, or None if that is unknown."""
        status: bool | None = True
        for node in nodes:
            status = self.run(node)
        return status

    def holds(self, status: bool | None, node: Node, number: int) -> bool:
        if status is None:
            self.passed[id(node), number] = None
            return (id(node), number) in self.taken
        return status

    def run(self, node: Node) -> bool | None:
        match node:
            case Simple([first, *_]):
                with self.files.step(first.raw):
                    return self.simple(node)
            case Chain():
                return self.chain(node)
            case Group(body, is_subshell):
                outer = self.state.copy(), self.has_exited
                status = self.block(body) if body else None
                if is_subshell:
                    self.state, self.has_exited = outer
                return status
            case If(branches):
                for number, (condition, body) in enumerate(branches):
                    if self.holds(self.block(condition), node, number):
                        return self.block(body)
            case Case(subject, arms):
                value = self.state.string(subject.parts).value
                for number, (patterns, body) in enumerate(arms):
                    texts = [self.state.string(each.parts).value for each in patterns]
                    fits = any(fnmatchcase(value, text) for text in texts)
                    if self.holds(fits or (None if unknowns(value) else False), node, number):
                        return self.block(body)
            case For(name, values, body):
                for each in self.state.expand(values) or [Word(Text.unknown(name))]:
                    with self.files.step(each.text):
                        self.state.store(name, each.text)
                        self.block(body)
            case Function(name, body):
                self.functions[name] = body
            case Not(body):
                return None if (status := self.run(body)) is None else not status
        return True

    def chain(self, node: Chain) -> bool | None:
        last, status = node.links[0][1], self.run(node.links[0][1])
        for number, (operator, link) in enumerate(node.links[1:]):
            # Before `&&`, a command that is not a test is assumed to succeed.
            if status is None and operator == "&&" and not builtins.is_test(last):
                status = True
            status = self.holds(status, node, number)
            if status == (operator == "&&"):
                last, status = link, self.run(link)
        return status

    def simple(self, node: Simple) -> bool | None:
        count = next(
            (n for n, word in enumerate(node.words) if not ASSIGNMENT.match(word.raw.value)), None
        )
        for part in (part for word in node.words[:count] for part in word.parts):
            if isinstance(part, Substitution):  # as in ID=$(docker run ...)
                self.run(Group(part.body, is_subshell=True))
        own = self.state if count is None else self.state.copy()
        for word in node.words[:count]:
            own.assign(word, export=count is not None)
        if count is None or builtins.declare(self.state, self.files, node.words[count:]):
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
                text = builtins.source(self.state, self.files, path, rest)
                return True if text is None else self.script(text)
            case ["conda" | "mamba" | "micromamba", "activate", *names]:
                context = self.state.context
                self.state.context = context.activated(context.conda_prefix(["base", *names][-1]))
                return True
            case [name, *_] if name in builtins.SIMPLE:
                return builtins.SIMPLE[name](self.state, words[1:])
            case _:
                error = node.stray and self.files.error(node.stray, _BROKEN_CONTINUATION)
                self.found.append(
                    (node, Command(words, own.context, error or None), self.has_exited)
                )
                self.has_exited |= words[0].value == "exec" and len(words) > 1
                if builtins.installs(words):
                    self.state.context = replace(self.state.context, adds_packages=True)
        return None

    def call(self, name: str, arguments: list[Word]) -> None:
        body, outer = self.functions.pop(name), self.state.private.get("@")  # no recursion
        self.state.private["@"] = arguments
        self.run(body)
        self.functions[name] = body
        self.state.private.pop("@", None)
        self.state.private |= {} if outer is None else {"@": outer}
