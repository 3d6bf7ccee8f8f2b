"""Parses a shell script's commands into a syntax tree."""

import re

from toolgraft_tools.doctor.launch.expansion import unquote
from toolgraft_tools.doctor.launch.shell import scanner
from toolgraft_tools.doctor.launch.shell.scanner import Block, If, Node, RawWord, Scanner, Simple
from toolgraft_tools.doctor.launch.text import Text

_WORD_END = r"(?![^\s;&|<>()])"
_TESTS = {"[", "[[", "test", "command", "which", "type", "grep", "pgrep", "false"}
_ARM_END = ";;&|;;|;&"
_FAIL: list[Node] = [Simple([RawWord.of(Text.of("false"))])]


def _either(condition: Node, then: list[Node], otherwise: list[Node]) -> If:
    return If([([condition], then), ([], otherwise)])


class Parser(Scanner):
    _last: Simple | None = None

    def block(self, *ends: str) -> list[Node]:
        start, nodes = self.at, []
        closers = "|".join(re.escape(end) + _WORD_END * end.isalpha() for end in ends)
        with self.files.step(self.text[start : start + 2]):
            self.lines()
            while not self.peek(closers or r"\Z"):
                if self.at == len(self.text):
                    raise self.fail(f"the script ends before `{ends[-1]}`", start)
                nodes.append(self._chain())
                self.take(r";(?![;&])|&")
                self.lines()
        return nodes

    def _keyword(self, *words: str) -> str | None:
        self.blanks()
        match = self.take(f"(?:{'|'.join(map(re.escape, words))}){_WORD_END}")
        return match[0] if match else None

    def _until(self, end: str) -> list[Node]:
        nodes = self.block(end)
        self.take(re.escape(end))
        return nodes

    def _chain(self) -> Node:
        node = self._pipeline()
        while operator := self.take(r"&&|\|\|"):
            self.lines()
            rest = [self._pipeline()]
            if operator[0] == "||":
                node = _either(node, [], rest)
            else:  # a command that is not a test is assumed to succeed
                last = node.body[-1] if isinstance(node, Block) and node.body else node
                is_plain = (
                    isinstance(last, Simple) and not {w.raw.value for w in last.words[:1]} & _TESTS
                )
                node = Block("group", [node, *rest]) if is_plain else _either(node, rest, _FAIL)
        return node

    def _pipeline(self) -> Node:
        is_negated, nodes = self._keyword("!"), [self._command()]
        while self.take(r"\|(?!\|)&?"):
            self.lines()
            nodes.append(self._command())
        node = Block("subshell", nodes) if nodes[1:] else nodes[0]
        return _either(node, _FAIL, []) if is_negated else node

    def _command(self) -> Node:
        self.blanks()
        if node := self._compound():
            self._redirections()
            return node
        start, words = self.at, []
        self._redirections()
        while word := self.word():
            words.append(word)
            self._redirections()
        if self.at == start:
            raise self.fail(f"a shell does not expect {self.text.value[start : start + 1]!r} here")
        # A command that starts with a flag means that the line continuation before it is broken.
        if self._last and words and re.match(r"\\?\s*--\w", words[0].raw.value):
            self._last.stray = self._last.stray or words[0].raw
        self._last = Simple(words)
        return self._last

    def _compound(self) -> Node | None:
        if self.take(scanner.ARITHMETIC):
            return Block("arithmetic", [])
        if self.take(r"\("):
            return Block("subshell", self._until(")"))
        if name := self.take(r"function[ \t]+([\w:.-]+)(?:[ \t]*\(\))?|([\w:.-]+)[ \t]*\( *\)"):
            self.lines()
            with self.files.step(self.text.group(name)):
                return Block("function", [self._command()], name[1] or name[2])
        match self._keyword("{", "[[", "if", "case", "for", "select", "while", "until"):
            case "{":
                return Block("group", self._until("}"))
            case "[[":
                return self._test()
            case "if":
                return self._if()
            case "case":
                return self._case()
            case "for" | "select":
                return self._for()
            case "while" | "until":
                return If([(self._until("do"), self._until("done"))])
        return None

    def _redirections(self) -> None:
        self.blanks()
        while operator := self.take(r"[<>]\(|\d*(<<<|<<-?|[<>]&|>>|>\||<>|[<>])|&>>?"):
            if operator[0].endswith("("):
                self._until(")")
            elif (target := self.word()) and operator[1] in ("<<", "<<-"):
                self.documents.append(unquote(target.raw).value)
            self.blanks()

    def _test(self) -> Simple:
        start, words = self.at, [RawWord.of(self.text[self.at - 2 : self.at])]
        while words[-1].raw.value != "]]":
            self.lines()
            if operator := self.take(r"[&|<>();]+"):
                words.append(RawWord.of(self.text.group(operator)))
            elif word := self.word():
                words.append(word)
            else:
                raise self.fail("the script ends before `]]`", start)
        return Simple(words)

    def _if(self) -> If:
        branches, keyword = [], "if"
        while keyword != "fi":
            condition = [] if keyword == "else" else self._until("then")
            branches.append((condition, self.block("elif", "else", "fi")))
            keyword = self._keyword("elif", "else", "fi") or "fi"
        return If(branches)

    def _case(self) -> If:
        subject, arms = self.word(), If([]).branches
        self.lines()
        if subject is None or not self._keyword("in"):
            raise self.fail("`case` is missing its word or its `in`")
        self.lines()
        while not self._keyword("esac"):
            self.take(r"\(")
            test = [RawWord.of(Text.of("case")), subject]
            while pattern := self.word():
                test.append(pattern)
                self.take(r"[ \t]*\|")
            if not self.take(r"\)"):
                raise self.fail("a `case` pattern is missing its `)`")
            arms.append(([Simple(test)], self.block(*_ARM_END.split("|"), "esac")))
            self.take(_ARM_END)
            self.lines()
        return If(arms)

    def _for(self) -> Block:
        self.blanks()
        name, values = None if self.take(scanner.ARITHMETIC) else self.word(), []
        if self._keyword("in"):
            while value := self.word():
                values.append(value)
        self.take(r"[ \t]*;")
        self._until("do")
        return Block("for", self._until("done"), name.raw.value if name else "_", values)
