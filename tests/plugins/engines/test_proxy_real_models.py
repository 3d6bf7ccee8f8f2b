"""The proxy beside the chat route of the same server, with real tokenizers and real weights."""

import shutil
from contextlib import ExitStack, contextmanager

import pytest

from fake_upstream import proxy_to
from model_folders import O200K, from_wheel, model_folder
from toolgraft.catalog import ParserNames
from toolgraft_tools.chat_replies import accumulate, first_choice
from toolgraft_tools.compat.client import connect
from toolgraft_tools.compat.model import judging, weights
from toolgraft_tools.compat.model.prompts import PROMPTS, select_prompts
from toolgraft_tools.compat.model.runner import _applies, _stock_names
from toolgraft_tools.compat.model.scripts import Scripts
from toolgraft_tools.compat.model.tested_model import find_model
from toolgraft_tools.compat.model.traced_server import started
from toolgraft_tools.scripted._mailbox import Order

pytestmark = [pytest.mark.engine, pytest.mark.slow]


@contextmanager
def both_routes(environment, model, folder):
    """The server has its stock parsers, as one does that nobody wants to restart."""
    parsers = _stock_names(environment.release, model) or ParserNames()
    with ExitStack() as stack:
        side = stack.enter_context(started(environment, model, "stock", parsers, ()))
        side.load_model()
        assert side.refusal is None
        proxy = stack.enter_context(
            proxy_to(side.server.port, folder, "--model", str(model.folder))
        )
        direct, proxied = side.client, stack.enter_context(connect(proxy.port, 900))

        def ask(prompt, mode, order):
            try:
                side.client = proxied
                ours = side.ask(prompt, mode, order)
            finally:
                side.client = direct
            return side.ask(prompt, mode, order), ours

        yield side, ask


def sampling(exchange):
    given = exchange.trace.given.sampling
    names = "temperature top_p top_k min_p repetition_penalty seed n logprobs"
    names += " max_tokens max_new_tokens sampling_seed frequency_penalty presence_penalty"
    return {name: given[name] for name in names.split() if name in given}


def logprobs(exchange):
    entries = first_choice(accumulate(exchange.chunks)).get("logprobs", {}).get("content", [])
    return [(each["token"], each["logprob"], each["bytes"]) for each in entries]


@pytest.mark.engine(only=("vllm==0.35", "sglang==1"))
def test_real_weights(environment, tmp_path):
    model = find_model("ibm-granite/granite-4.0-350m", None, True, False, print)
    prompts = select_prompts(["parallel-calls", "answer-after-result", "answer-logprobs"])
    with (
        weights.loaded(environment, model) as socket,
        both_routes(environment, model, tmp_path) as (_, ask),
    ):
        for prompt, mode in zip(prompts, ["step-1", "unstreamed", "unstreamed"], strict=True):
            stock, ours = ask(prompt, mode, Order("", [], socket))
            print(prompt.id, len(ours.trace.given.prompt_ids), repr(ours.text))
            assert ours.trace.given.prompt_ids == stock.trace.given.prompt_ids
            assert (ours.text, sampling(ours)) == (stock.text, sampling(stock))
            assert logprobs(ours) == logprobs(stock)
            assert judging.of_generated(prompt, model.format, ours).differences == []
            assert len(ours.reply.tool_calls) == len(prompt.calls)


@pytest.mark.parametrize(
    "name",
    [
        "Kimi-K2.5",
        pytest.param("gpt-oss-20b", marks=pytest.mark.engine(only="vllm")),
        pytest.param("Mistral-Nemo-Instruct-2407", marks=pytest.mark.engine(only="vllm")),
    ],
)
def test_real_tokenizers(environment, name, tmp_path, monkeypatch):
    shutil.copyfile(from_wheel(O200K), tmp_path / "o200k_base.tiktoken")  # for Harmony
    variables = environment.server.on_tokenizer.environment
    monkeypatch.setitem(variables, "TIKTOKEN_ENCODINGS_BASE", str(tmp_path))
    model = find_model(str(model_folder(name)), None, False, True, print)
    wrong, other_prompts, judged = {}, [], 0
    with both_routes(environment, model, tmp_path) as (side, ask):
        for prompt in (each for each in PROMPTS if _applies(each, model)):
            scripts = Scripts(model, side).of(prompt)
            judged += bool(scripts)  # the template may be unable to render such an answer
            for mode in ("unstreamed", "step-1") if scripts else ():
                stock, ours = ask(prompt, mode, Order("", [each.text for each in scripts]))
                found = judging.of_script(prompt, model.format, scripts, ours).differences
                if found and ours.reply != stock.reply:  # as on the chat route itself
                    wrong[prompt.id, mode] = found
                traces = stock.trace, ours.trace
                if all(traces) and traces[0].given.prompt_ids != traces[1].given.prompt_ids:
                    other_prompts.append(prompt.id)
    assert (wrong, other_prompts) == ({}, [])
    assert judged >= 12
