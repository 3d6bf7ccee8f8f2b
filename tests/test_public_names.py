"""What other programs may rely on. A name may be added here, and never taken out."""

import re
from importlib import import_module

import pytest

from reference_pages import PUBLIC_MODULES
from support import ROOT
from toolgraft._registry import installed

PUBLIC = {
    "toolgraft": """
        CallArguments CallEnd CallStart Content Event Message Reasoning Stream ToolCall
        ToolgraftError UsageError hookimpl parse render stream NoGrammarError structural_tag
    """,
    "toolgraft.grammar": """
        DEFAULT_HOLD CallIds Channels DelimitedStrings Hold IdThenJson JsonList JsonObject
        NameThenObject NestedXml OneOf PythonCalls ReasoningDetector Stream TaggedParameters
        Tags Thinking ToolCallDetector ToolList ArgumentReader CustomBody Malformed Reading
        InvalidCalls
    """,
    "toolgraft.catalog": """
        Bypass Declared Engine Facts Launcher Model ModelFamily ParserNames PluginLoader Release
        ScriptedServer Sources TokenizerRun scan table_keys Frontend Scenarios RealTokens
        OwnTokenizer ReleasedConstant
    """,
    "toolgraft.adapter": """
        PREFIX ROLES SERVE_PATH Choices Graft Prompt Role SafeStream announce forced_list
        is_graft_name let_server_catch_up may_think needs_special_tokens offered_grafts
        override_is_set read_script refuse thinking_from_model thinking_from_prompt usual_name
        when_imported wrap Seam check_seams control_tokens decode_output encode_output
        needs_joined_tokens BlindStream is_cut ForcedCallStream find_graft graft_is_requested
        HistoryFixer ServedStream compare_in_shadow has_settings never_raises settings start_serving
        start_shadow strict_tag catch_up
    """,
    "toolgraft.testing": """
        format_tests
    """,
}


@pytest.mark.parametrize("name", PUBLIC_MODULES)
def test_the_public_names_are_these(name):
    module = import_module(name)
    assert sorted(module.__all__) == sorted(PUBLIC[name].split())
    assert all(hasattr(module, each) for each in module.__all__)


def test_the_core_names_no_engine_and_no_model():
    registry = installed()
    makers = {re.match(r"[a-z]*", each.name.lower())[0] for each in registry.models.values()}
    ordinary = {"", "apply", "beam", "command", "function", "k", "next", "param", "seed", "step"}
    ordinary.add("llm")
    words = re.compile(
        rf"\b({'|'.join((makers | set(registry.engines)) - ordinary)})(?![a-z])", re.I
    )
    found = {
        f"{path.relative_to(ROOT)}: {match[0]}"
        for path in (ROOT / "registry").rglob("*.py")
        for match in words.finditer(path.read_text("utf-8"))
    }
    assert {each.lower() for each in found} == {
        # The stand-in for every model must claim some architecture that the engines can load.
        "registry/toolgraft_tools/compat/standin.py: llama",
        # ShareGPT files give this role to the assistant, whichever model it was.
        "registry/toolgraft_tools/repair/message_finder.py: gpt",
    }
