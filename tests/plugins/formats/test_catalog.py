"""Model ids, and what each built-in format must come with."""

import pytest

import generate
import toolgraft_formats
from toolgraft._registry import installed
from toolgraft.catalog._models import find_family
from toolgraft_tools.compat.cases import shipped_cases
from wire import FORMATS


@pytest.mark.parametrize(
    ("model", "format", "thinking"),
    [
        ("Qwen/Qwen3-8B-AWQ", "hermes", "auto"),
        ("qwen3_8b", "hermes", "auto"),
        ("Qwen/Qwen3-Next-80B-A3B-Instruct", "hermes", "off"),
        ("Qwen/Qwen3-VL-8B-Thinking-FP8", "hermes", "open"),
        ("cpatonn/Qwen3-Coder-30B-A3B-Instruct-AWQ", "qwen3_xml", "off"),
        ("/srv/qwen3_5-9b/", "qwen3_xml", "open"),
        ("D:\\hermes-3\\Qwen3.6-27B", "qwen3_xml", "open"),
        ("NousResearch/Hermes-3-Llama-3.1-8B", "hermes", "auto"),
        ("RedHatAI/Meta-Llama-3.1-8B-Instruct-FP8", "llama3_json", "off"),
        ("meta-llama/Llama-4-Scout-17B-16E-Instruct", "pythonic", "off"),
        ("Salesforce/Llama-xLAM-2-8b-fc-r", "xlam", "off"),
        ("deepseek-ai/DeepSeek-R1-0528-Qwen3-8B", "deepseek_v3", "open"),
        ("deepseek-ai/DeepSeek-V3-0324", "deepseek_v3", "off"),
        ("deepseek-ai/DeepSeek-V3.1-Terminus", "deepseek_v31", "off"),
        ("deepseek-ai/DeepSeek-V3.2-Exp", "deepseek_v31", "off"),
        ("nvidia/DeepSeek-V3.2-NVFP4", "deepseek_v32", "off"),
        ("deepseek-ai/DeepSeek-V4-Pro", "deepseek_v4", "off"),
        ("deepseek-ai/DeepSeek-V4.1-Flash", "deepseek_v41", "off"),
        ("zai-org/GLM-4.6V-FP8", "glm45", "auto"),
        ("unsloth/GLM-4.7-Flash-GGUF", "glm47", "open"),
        ("hub/models--zai-org--GLM-5.1/snapshots/0a1", "glm47", "open"),
        ("moonshotai/Kimi-K2.7-Code", "kimi_k2", "open"),
        ("moonshotai/Kimi-K3.1-Pro", "kimi_k3", "open"),
        ("lmsys/gpt-oss-120b-bf16", "gpt_oss", "auto"),
        ("MiniMaxAI/MiniMax-M2.5", "minimax_m2", "open"),
        ("google/gemma-4-E4B-it", "gemma4", "auto"),
        ("mistralai/Devstral-Small-2-24B-Instruct-2512", "mistral", "off"),
        ("mistralai/Ministral-3-8B-Reasoning-2512", "mistral", "auto"),
        ("stepfun-ai/step3", "step3", "open"),
        ("stepfun-ai/Step-3.5-Flash", "qwen3_xml", "open"),
        ("thinkingmachines/Inkling-2-Small", "inkling", "auto"),
        ("RedHatAI/NVIDIA-Nemotron-Nano-9B-v2-FP8-dynamic", "nemotron_v2", "open"),
        ("nvidia/Llama-3_3-Nemotron-Super-49B-v1_5-FP8", "nemotron_v2", "auto"),
        ("c4ai-command-r-plus-4bit", "command_r", "off"),
        ("c4ai-command-r7b-12-2024-AWQ", "cohere", "auto"),
    ],
)
def test_a_model_id_resolves(model, format, thinking):
    family = find_family(model, installed().models.values())
    assert (family.format, family.thinking) == (format, thinking)


@pytest.mark.parametrize(
    "model", ["google/gemma-3-4b-it", "zai-org/glm-4-9b-chat", "Llama-2-7b", "my/fine-tune", "gpt2"]
)
def test_other_models_are_not_guessed(model):
    assert find_family(model, installed().models.values()) is None


def test_each_format_has_cases_a_docstring_and_evidence():
    assert {case.format for case in shipped_cases()} == set(FORMATS)
    for module in toolgraft_formats.MODULES:
        for detector in module.DETECTORS:
            assert f"\n`{detector.format}`" in module.__doc__
        assert all(family.evidence and family.format in FORMATS for family in module.MODELS)


def test_the_generated_pages_are_current():
    for path, text in generate.pages().items():
        assert path.read_text(encoding="utf-8") == text, "run: python docs/generate.py"
