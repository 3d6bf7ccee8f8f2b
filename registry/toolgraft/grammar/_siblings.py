"""The syntaxes that models of every family slip into, since all have seen them in training."""

from toolgraft.grammar._tags import Tags
from toolgraft.grammar.bodies.json_list import JsonList
from toolgraft.grammar.bodies.python_calls import PythonCalls
from toolgraft.grammar.bodies.tagged_parameters import TaggedParameters

SIBLINGS = (
    JsonList(),
    PythonCalls(),
    TaggedParameters(
        head=" <function={name}>",
        parameter=Tags("<parameter={key}>", "</parameter>"),
        tail="</function>",
        framing="\n",
    ),
    TaggedParameters(
        head=' <invoke name="{name}">',
        parameter=Tags('<parameter name="{key}">', "</parameter>"),
        tail="</invoke>",
    ),
    TaggedParameters(
        head="{name}", parameter=Tags("<arg_key>{key}</arg_key><arg_value>", "</arg_value>")
    ),
)
