"""Names, and models on a hub. The hub is a server on this machine."""

import hashlib
import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants, file_download, hf_api

from support import cli
from toolgraft import UsageError
from toolgraft._registry import installed
from toolgraft_tools.identify import hub, identify, model_files, of_catalogue

COMMIT = "a" * 40
TEMPLATE = (
    "{% for m in messages %}{{ m.role }}: {{ m.content }}{% for c in m.tool_calls %}"
    "<function_call> {{ c.function | tojson }}{% endfor %}<|stop|>{% endfor %}"
)
REPOSITORIES = {
    "Acme/Tuned": {
        "config.json": json.dumps({"architectures": ["AcmeForCausalLM"]}),
        "tokenizer_config.json": json.dumps({"chat_template": TEMPLATE}),
        "modeling.py": "raise SystemExit",
    },
    "acme/unlisted": {"config.json": json.dumps({"architectures": ["DeepseekV4ForCausalLM"]})},
    "acme/weights": {"model.gguf": "GGUF"},
}


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        is_api = self.path.startswith("/api/")
        path = self.path.partition("?")[0].removeprefix("/api/models")[1:]
        repo, _, name = path.partition("/resolve/")
        known = next((each for each in REPOSITORIES if each.lower() == repo.lower()), None)
        if "silent" in repo:
            self.server.over.wait(10)
        elif "hangs-up" in repo:
            self.close_connection = True
        elif "gated" in repo:
            self.reply(401, error="GatedRepo")
        elif "busy" in repo:
            self.reply(503)
        elif not known:
            self.reply(401, error="RepoNotFound")
        elif is_api and "unlisted" not in repo:
            siblings = [{"rfilename": each} for each in REPOSITORIES[known]]
            self.reply(200, json.dumps({"id": known, "siblings": siblings}))
        elif content := REPOSITORIES[known].get(name.partition("/")[2]):
            self.reply(200, content)
        else:
            self.reply(404, error="EntryNotFound")

    do_HEAD = do_GET

    def reply(self, status, body="", error=None):
        self.send_response(status)
        self.send_header("Content-Length", len(body))
        self.send_header("ETag", hashlib.sha1(body.encode()).hexdigest())
        self.send_header("X-Repo-Commit", COMMIT)
        if error:
            self.send_header("X-Error-Code", error)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body.encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture(autouse=True)
def asked(monkeypatch, tmp_path):
    """The paths that the hub was asked for."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.asked, server.over = [], threading.Event()
        # The client reads HF_ENDPOINT and its other variables when it is imported.
        endpoint = f"http://127.0.0.1:{server.server_port}"
        url = endpoint + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", url)
        monkeypatch.setattr(file_download, "HUGGINGFACE_CO_URL_TEMPLATE", url, raising=False)
        monkeypatch.setattr(hf_api.api, "endpoint", endpoint)
        assert file_download.hf_hub_url("a/b", "c").startswith(endpoint), "it would ask a real hub"
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.chdir(tmp_path)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server.asked
        server.over.set()
        server.shutdown()


@pytest.mark.parametrize(
    "name",
    [
        "moonshotai/Kimi-K2.5",
        "MOONSHOTAI/kimi-k2.5/",
        " kimi-k2.5 ",
        "https://huggingface.co/moonshotai/Kimi-K2.5/blob/main/config.json?download=1",
        "hf.co/moonshotai/Kimi-K2.5",
        "hf://moonshotai/Kimi-K2.5",
    ],
)
def test_a_catalogued_model_needs_no_hub(name, asked):
    identity = identify(name)
    assert (identity.name, identity.format) == ("moonshotai/Kimi-K2.5", "kimi_k2")
    assert (identity.architectures, identity.reasons) == (
        ("KimiK25ForConditionalGeneration",),
        True,
    )
    assert asked == []


def test_every_row_is_found_by_its_id():
    rows = [(family, row) for family in installed().models.values() for row in family.models]
    assert [identify(row.id.upper()) for _, row in rows] == [of_catalogue(*each) for each in rows]


def test_the_catalogue_needs_no_heavy_import():
    code = (
        "import sys; from toolgraft_tools.identify import identify; identify('kimi-k2.5'); "
        "sys.exit(bool({'jinja2', 'huggingface_hub'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    "typo", ["kimi-k25", "moonshotai/Kimmi-K2.5", "moonshotia/Kimi-K2.5", "kimi k2.5"]
)
def test_a_typo_gets_suggestions(typo):
    with pytest.raises(UsageError, match=r"did you mean moonshotai/Kimi-K2\.5"):
        identify(typo)


def test_only_the_few_files_are_read_and_none_is_kept(asked, tmp_path):
    identity = identify("acme/tuned")
    assert (identity.name, identity.format) == ("Acme/Tuned", "granite_20b_fc")
    assert identity.architectures == ("AcmeForCausalLM",)
    fetched = {path.rpartition("/")[2] for path in asked if "/resolve/" in path}
    assert fetched == {"config.json", "tokenizer_config.json"}
    assert not list(tmp_path.glob("cache/models*"))


def test_the_command_follows_hf_endpoint(tmp_path):
    result = cli("which", "acme/tuned", "--json", HF_ENDPOINT=constants.ENDPOINT, HF_HOME=tmp_path)
    assert json.loads(result.stdout)["format"] == "granite_20b_fc"


def test_a_mirror_that_lists_no_files():
    assert identify("acme/unlisted").format == "deepseek_v4"


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("acme/gated", "it is gated; accept its terms on the hub and set HF_TOKEN"),
        ("acme/missing", "the hub has no such model, or it is private"),
        ("acme/busy", "status 503; try again later"),
        ("acme/hangs-up", "the hub cannot be reached"),
        ("acme/weights", "has no config.json"),
        ("no/such/folder", "There is no folder"),
        ("./kimi-k2.5", "There is no folder"),
        ("~nobody-at-all/x", "There is no folder"),
        ("zzz", "neither in the catalogue nor a folder"),
        ("https://huggingface.co/datasets/a/b", "not a model's page"),
        ("http://[", "not a valid URL"),
        (__file__, "is a file"),
        ("", "1 to 1024 characters"),
    ],
)
def test_what_cannot_be_read_says_why(name, words):
    with pytest.raises(UsageError, match=words):
        identify(name)


def test_a_silent_hub_times_out(monkeypatch):
    monkeypatch.setattr(hub, "TOTAL_SECONDS", 0.1)
    with pytest.raises(UsageError, match="timed out"):
        identify("acme/silent")


def test_a_large_file_is_not_downloaded(monkeypatch):
    monkeypatch.setattr(model_files, "MAX_BYTES", 100)
    with pytest.raises(UsageError, match=r"tokenizer_config\.json of Acme/Tuned is over the limit"):
        identify("acme/tuned")


@pytest.mark.parametrize(
    ("name", "why"), [("acme/GLM-4.7-gated", "gated"), ("acme/GLM-4.7-mine", "private")]
)
def test_a_name_answers_where_the_files_cannot(name, why):
    identity = identify(name)
    assert (identity.name, identity.format, identity.architectures) == (name, "glm47", ())
    assert why in identity.evidence[0]
    assert "name alone" in identity.evidence[1]


def test_offline_mode_never_contacts_the_hub(asked, monkeypatch):
    assert identify("acme/GLM-4.7-mine", online=False).format == "glm47"
    assert identify("/elsewhere/qwen3-box/GLM-4.6/v1", online=False).format == "glm45"
    with pytest.raises(UsageError, match="the hub was not contacted"):
        identify("acme/tuned", online=False)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(UsageError, match="HF_HUB_OFFLINE is set"):
        identify("acme/tuned")
    assert asked == []


def test_offline_reads_the_hubs_cache(asked, tmp_path):
    repository = tmp_path / "cache" / "models--Acme--Tuned"
    contents = {f"snapshots/{COMMIT}/{n}": text for n, text in REPOSITORIES["Acme/Tuned"].items()}
    for name, text in {"refs/main": COMMIT, **contents}.items():
        (repository / name).parent.mkdir(parents=True, exist_ok=True)
        (repository / name).write_text(text)
    identity = identify("Acme/Tuned", online=False)
    assert (identity.name, identity.format, asked) == ("Acme/Tuned", "granite_20b_fc", [])
    assert "cache" in identity.evidence[0]
