"""The engine does not start if it would bypass toolgraft."""

from dataclasses import replace

import pytest

from engine_support import VOCABULARY
from toolgraft import ToolgraftError
from toolgraft_tools.cache import cache_folder
from toolgraft_tools.compat.compare import grafted_setup, patch_names
from toolgraft_tools.compat.server import serving

pytestmark = pytest.mark.engine


def log_of_refusal(environment, **variables):
    setup = grafted_setup(environment.release, "kimi_k2", patch_names(environment.release))
    setup = replace(setup, label="refused", variables=variables)
    log = cache_folder() / "logs" / f"{environment.folder.name}-refused.log"
    starting = serving(environment, VOCABULARY, setup)
    with pytest.raises(ToolgraftError, match="did not start") as refusal, starting:
        pass
    assert str(log) in str(refusal.value)
    return log.read_text()


@pytest.mark.engine(only=("vllm==0.13", "sglang==1"))
def test_a_mistyped_override(environment):
    log = log_of_refusal(environment, TOOLGRAFT_OVERRIDE="kimi2")
    assert "toolgraft: Unknown format in TOOLGRAFT_OVERRIDE: 'kimi2'" in log


@pytest.mark.engine(only=("vllm==0.35", "sglang==1"))
def test_a_rust_frontend(environment):
    log = log_of_refusal(environment, VLLM_USE_RUST_FRONTEND="1", SGLANG_RUST_SERVER="1")
    assert "bypasses Python parsers" in log
    assert "toolgraft proxy --upstream" in log
