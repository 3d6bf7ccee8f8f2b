"""What `toolgraft proxy` refuses to start with."""

import pytest

from fake_upstream import FakeUpstream
from support import cli
from toolgraft import UsageError
from toolgraft_tools.compat.launch import reserved_port
from toolgraft_tools.proxy.options import base_url
from toolgraft_tools.proxy.server import _check_loop


@pytest.mark.parametrize(
    "url", ["h:80", " http://h:80/ ", "http://h:80/v1/", "http://h:80/v1/chat/completions"]
)
def test_each_spelling_of_an_upstream(url):
    assert base_url(url) == "http://h:80"


@pytest.mark.parametrize(
    "url", ["", "ftp://h", "http://h:port", "http://a b", "http://u:s3cret@h", "h/?key=s3cret"]
)
def test_a_bad_upstream_is_not_repeated(url):
    with pytest.raises(UsageError, match="--upstream") as caught:
        base_url(url)
    assert "s3cret" not in str(caught.value)


@pytest.mark.parametrize(
    ("arguments", "variables", "message"),
    [
        ([], {}, "No format is known for the model '/models/ours'; give"),
        (["--format", "hermez"], {}, "did you mean hermes"),
        (["--engine", "other"], {}, "Unknown engine 'other'"),
        (["--model", "/no/such/folder"], {}, "There is no folder"),
        (["--port", "UPSTREAM"], {}, "give another --host or --port"),
        (["--host", ""], {}, "--host is empty"),
        ([], {"TOOLGRAFT_HOLD": "some"}, "TOOLGRAFT_HOLD is 'some'"),
    ],
)
def test_a_refusal_is_one_sentence(free_port, arguments, variables, message):
    arguments = [each.replace("UPSTREAM", str(free_port)) for each in arguments]
    with FakeUpstream(free_port, model="/models/ours").running(), reserved_port() as port:
        upstream = f"http://127.0.0.1:{free_port}"
        result = cli("proxy", "--upstream", upstream, "--port", port, *arguments, **variables)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert message in result.stderr


def test_a_proxy_in_front_of_itself(free_port):
    result = cli("proxy", "--upstream", f"localhost:{free_port}/v1", "--port", free_port)
    assert (result.returncode, "the proxy's own address" in result.stderr) == (2, True)


def test_the_same_port_is_a_loop_only_at_the_same_address():
    _check_loop("http://127.0.0.2:8000", "127.0.0.1", 8000)
    with pytest.raises(UsageError, match="own address"):
        _check_loop("http://127.0.0.2:8000", "0.0.0.0", 8000)
