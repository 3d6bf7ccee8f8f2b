"""A shell script's syntax tree."""

from dataclasses import dataclass, field

from toolgraft_tools.doctor.launch.text import Text


@dataclass
class Literal:
    text: Text
    is_quoted: bool


@dataclass
class Parameter:
    raw: Text
    name: str
    is_quoted: bool
    index: str | None = None
    operator: str = ""
    operand: list["Part"] = field(default_factory=list)


@dataclass
class Substitution:
    raw: Text
    body: list["Node"]
    is_quoted: bool


Part = Literal | Parameter | Substitution


@dataclass
class RawWord:
    raw: Text
    parts: list[Part]
    items: list["RawWord"] | None = None
    """The array after NAME= or NAME+=."""


@dataclass
class Simple:
    words: list[RawWord]
    stray: Text | None = None
    """A flag that begins the next command, but was clearly meant for this one."""


@dataclass
class Chain:
    """Commands joined by `&&` and `||`, each with the operator before it."""

    links: list[tuple[str, "Node"]]


@dataclass
class Group:
    body: list["Node"]
    is_subshell: bool = False


@dataclass
class If:
    branches: list[tuple[list["Node"], list["Node"]]]
    """Conditions and bodies. The condition of `else` is empty."""


@dataclass
class Case:
    subject: RawWord
    arms: list[tuple[list[RawWord], list["Node"]]]


@dataclass
class For:
    name: str
    values: list[RawWord]
    body: list["Node"]


@dataclass
class Function:
    name: str
    body: "Node"


@dataclass
class Not:
    body: "Node"


Node = Simple | Chain | Group | If | Case | For | Function | Not
