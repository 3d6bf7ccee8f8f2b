"""Finding a launch, its Python and its version, and refusing what cannot be known."""

import subprocess
import sys

import pytest

from doctor_support import http_server
from launch_support import KIMI, REASONING, SWITCH, TOOL, install, venv, write
from support import assert_refused, wait_for
from toolgraft_tools.doctor.launch import target

SERVE = f"vllm serve {KIMI}"


@pytest.mark.parametrize(
    "script",
    [
        f".venv/bin/{SERVE}",
        f"~/.venv/bin/python -m vllm.entrypoints.openai.api_server --model {KIMI}",
        f".venv/bin/python -u .venv/bin/vllm serve --trust-remote-code {KIMI}",
        f"source .venv/bin/activate\n{SERVE}",
        f'D="$(cd "$(dirname "$BASH_SOURCE")" && pwd)"\n. "$D/.venv/bin/activate"; {SERVE}',
        f'export PATH="$PWD/.venv/bin:$PATH"\ntimeout 1h {SERVE} | tee log',
        f"env -i PATH=.venv/bin {SERVE}",
        f"sudo -u llm .venv/bin/{SERVE}",
        f"uv run --frozen {SERVE}",
        f"source ~/miniforge3/etc/profile.d/conda.sh\nconda activate llm\n{SERVE}",
        f"conda run -n llm --no-capture-output {SERVE}",
        f"if [[ -d .venv && -n $HOME ]]; then cd .venv/bin; while true; do ./{SERVE}; done; fi",
        f"docker run -it -v /a:/b --name x mirror.local:5000/vllm/vllm-openai:v0.22.1-cu129 {KIMI}",
    ],
)
def test_the_version_is_that_of_the_launchs_own_python(doctor, tmp_path, script):
    venv(tmp_path, "vllm==0.13.0")  # first on the doctor's own PATH
    venv(tmp_path / ".venv", "vllm==0.22.1")
    conda = venv(tmp_path / "miniforge3/envs/llm", "vllm==0.22.1")
    (conda / "pyvenv.cfg").unlink()
    (conda / "conda-meta").mkdir()
    (server,) = doctor(write(tmp_path / "run.sh", script)).servers
    assert (server["version"], server["model"]) == ("0.22.1", KIMI)
    assert not list(tmp_path.rglob("ran"))


@pytest.mark.parametrize(
    "command",
    [
        f"source /absent/bin/activate; {SERVE}",
        f"conda activate absent; {SERVE}",
        f"ssh -p 22 gpu1 'nohup {SERVE} &'",
        f"docker exec llm {SERVE}",
        f"docker run acme/vllm:2.0.0 --model {KIMI}",
        f"docker run acme/llm:0.13.0 {KIMI} --max-model-len 8192",
        f"docker run vllm/vllm-openai:latest --model {KIMI}",
    ],
)
def test_another_python_is_not_taken_for_the_launchs(doctor, tmp_path, command):
    venv(tmp_path, "vllm==0.13.0", with_toolgraft=True)
    result = doctor("--command", command)
    assert (result.server["version"], result.server["model"]) == (None, KIMI)
    assert f"Add `{TOOL} kimi_k2`." in result.fixes


def test_pythonpath_overrides_the_environment_and_the_option_overrides_both(doctor, tmp_path):
    venv(tmp_path, "vllm==0.13.0")
    install(tmp_path / "own", "vllm", "0.26.0")
    command = f"PYTHONPATH=own {SERVE}"
    assert doctor("--command", command).server["version"] == "0.26.0"
    assert doctor("--command", command, "--engine", "vllm==0.35.0").server["version"] == "0.35.0"


def test_nothing_in_a_file_is_run(doctor, tmp_path):
    script = f"/bin/touch a; X=$(/bin/touch b) `/bin/touch c`\n{SERVE} > d 2> >(/bin/touch e)"
    assert doctor(write(tmp_path / "run.sh", script)).returncode == 1
    assert [path.name for path in tmp_path.iterdir()] == ["run.sh"]


def test_a_drop_in_is_read_with_its_template(doctor, tmp_path):
    write(
        tmp_path / "llm@.service", "[Service]\nExecStart=@/bin/vllm llm serve /m/%i --port ${P}\n"
    )
    drop_in = write(tmp_path / "llm@Kimi-K2.6.service.d/a.conf", "[Service]\nEnvironment=P=1\n")
    assert doctor(drop_in).server["model"] == "/m/Kimi-K2.6"


def test_systemd_does_not_split_a_variable_in_braces(doctor, tmp_path):
    unit = f'[Service]\nEnvironment="A={TOOL} kimi_k2"\n'
    unit += f"ExecStart=/bin/sglang serve {KIMI} {REASONING} kimi_k2 "
    assert doctor(write(tmp_path / "a.service", unit + "$A")).errors == []
    assert doctor(write(tmp_path / "a.service", unit + "${A}")).errors == ["misspelt-flag"]


def test_compose_reads_its_override_and_a_mounted_model(doctor, tmp_path):
    write(tmp_path / "weights/config.json", '{"model_type": "kimi_k25"}')
    service = "services:\n  llm:\n    image:\tvllm/vllm-openai:v0.35.0\t\n    command: old\n"
    write(tmp_path / "compose.yml", f"{service}    volumes: ['./weights:/model:ro']\n")
    write(
        tmp_path / "compose.override.yml",
        "services: {llm: {command: [/model], environment: [VLLM_PLUGINS=]}}",
    )
    result = doctor("compose.yml")
    assert result.server["format"] == "kimi_k2"
    assert "left-out" in result.codes


@pytest.fixture
def server(tmp_path):
    """A process with a server's command line, whose module only waits."""
    environment = tmp_path / "env"
    site = environment / f"lib/python3.{sys.version_info.minor}/site-packages"
    install(site, "sglang", "0.5.20")
    write(site / "sglang/launch_server.py", "input()")
    write(environment / "pyvenv.cfg", "")
    (environment / "bin").mkdir()
    (environment / "bin/python").symlink_to(sys.executable)
    command = ["env/bin/python", "-m", "sglang.launch_server", "--model-path", KIMI]
    variables = {"SGLANG_PLUGINS": "other", "PYTHONPATH": str(site), "PYTHONHOME": sys.base_prefix}
    with subprocess.Popen(command, stdin=subprocess.PIPE, cwd=tmp_path, env=variables) as process:
        wait_for(lambda: target.process(process.pid).words[-1].value == KIMI)
        yield process.pid
        process.kill()


def test_a_running_process(doctor, server, tmp_path, monkeypatch):
    result = doctor("--pid", server)
    assert (result.server["version"], result.errors) == ("0.5.20", ["missing-parser"] * 2)
    assert "left-out" in result.codes
    assert_refused(doctor("--pid", server, "--fix"), "running process")
    (tmp_path / "proc").mkdir()
    monkeypatch.setattr(target, "PROC", tmp_path / "proc")
    assert_refused(doctor(), "No sglang or vllm server is running")
    (tmp_path / f"proc/{server}").symlink_to(f"/proc/{server}")
    assert doctor().servers == result.servers


def test_a_process_of_a_unit_is_restarted_through_systemd(doctor, tmp_path, monkeypatch):
    config = write(tmp_path / "llm.yaml", f"model-path: {KIMI}\n")
    write(tmp_path / "proc/7/cmdline", f"sglang\0serve\0--config\0{config}\0")
    write(tmp_path / "proc/7/cgroup", "0::/system.slice/llm.service\n")
    monkeypatch.setattr(target, "PROC", tmp_path / "proc")
    restart = doctor("--pid", 7, "--fix").report["restart"]
    assert restart == ["sudo systemctl restart llm.service"]


@pytest.mark.parametrize("runner", ["bash -c", "eval", "ssh node", "tmux new -d"])
def test_an_unknown_value_does_not_end_a_command_that_is_read_twice(doctor, tmp_path, runner):
    line = f"sglang serve {KIMI} --dist-init-addr $HEAD:5000 {TOOL} kimi_k2 {REASONING} kimi"
    script = f'#!/bin/bash\n#SBATCH -N2\nHEAD=$(hostname)\n{runner} "{line}"\n'
    write(tmp_path / "job", script)
    assert doctor("job").errors == ["wrong-parser"]
    assert doctor("job", "--fix").report["restart"] == ["sbatch job"]
    assert (tmp_path / "job").read_text() == script.replace('kimi"', 'kimi_k2"')


BOMB = "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30))


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.sh", f"{SERVE} \\\n # old\n {TOOL} kimi_k2", "a.sh:3: a flag begins a new command"),
        ("a.sh", f"{SERVE} \\ \n {TOOL} kimi_k2", "a.sh:2: a flag begins a new command"),
        ("a.sh", f'\n\n{SERVE} --api-key "s3cret', "a.sh:3: a quote is never closed"),
        ("a.sh", "vllm serve $MODEL", "the value of $MODEL cannot be read"),
        ("a.sh", f"{SERVE} {TOOL} $(cat s3cret)", f"{TOOL} comes from $(...)"),
        ("a.sh", f"{SERVE} --config absent.yaml", "config file absent.yaml cannot be read"),
        ("a.sh", "if true; then", "ends before `fi`"),
        ("a.sh", "echo hello", "starts no sglang or vllm server"),
        ("a.sh", "", "starts no sglang or vllm server"),
        ("a.sh", "\0", "is not text"),
        pytest.param("a.sh", "$(" * 99, "limit of 64 levels", id="deep script"),
        pytest.param(
            "a.sh", "A=1234567; " + "A=$A$A$A$A; " * 20, "grows past the limit", id="growth"
        ),
        pytest.param("a.sh", "#" * 2**20 + "#", "limit of 1 MB", id="large"),
        pytest.param("a.sh", "A=" + "a" * 900_000, "800,000 characters", id="long word"),
        pytest.param("a.json", f"[{'0,' * 150_000}0]", "150,000 keys and values", id="nodes"),
        ("a.sh", ". ./a.sh", "limit of 64 levels"),
        (
            "a.service",
            f"[Service]\nExecStart=/bin/{SERVE}\n {TOOL} a",
            "a.service:3: systemd ignores",
        ),
        ("a.service", f"[Service]\nExecStart=/a\nExecStart=/bin/{SERVE}", "a second ExecStart="),
        ("a.yaml", f"model: {KIMI}", "say which with --engine"),
        (
            "a.yaml",
            "services:\n\tllm: {}",
            "a.yaml:2: this is not valid YAML: it is indented with a tab",
        ),
        ("a.yaml", "api-key: *s3cret", "undefined alias"),
        ("a.yaml", "kind: Pod\n{{- if .Values.a }}", "helm template"),
        ("a.yaml", f"kind: Pod\ncontainers: [{{args: {SERVE}}}]", "to be lists"),
        ("a.yaml", "services: &a {<<: *a}", "undefined alias"),
        pytest.param("a.yaml", "- " * 99, "limit of 64 levels", id="deep YAML"),
        pytest.param("a.yaml", f"kind: Pod\na0: &a0 []\n{BOMB}", "aliases expand", id="aliases"),
        pytest.param("a.sh", "A=(a); " + 'A+=("${A[@]}"); ' * 40, "4,096 words", id="array"),
        pytest.param("a.sh", "set -- a; " + 'set -- "$@" "$@"; ' * 40, "4,096 words", id="argv"),
        pytest.param("a.sh", f"A={'a' * 30_000}; " + "B=$A; " * 40, "past the limit", id="copies"),
        pytest.param(
            "a.sh",
            f"for a in {'a ' * 99}; do " * 5 + ":" + "; done" * 5,
            "the limit of",
            id="loops",
        ),
        pytest.param("a.sh", "vllm serve a &\n" * 201, "200 ways", id="servers"),
    ],
)
def test_what_cannot_be_read_names_the_cause(doctor, tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    result = doctor(name, "--fix")
    assert_refused(result, cause)
    assert "s3cret" not in result.stdout + result.stderr
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent.sh"], "Cannot read absent.sh"),
        ([f"{SERVE} --api-key s3cret"], "There is no such file; give a command line"),
        (["."], "Is a directory"),
        (["a", "--pid", "1"], "only one of"),
        (["--pid", "0"], "no process 0"),
        (["--command", SERVE, "--engine", "sglang"], "launches vllm, not sglang"),
        (["--command", SERVE, "--engine", "vllm==new"], "has no valid version"),
        (["--command", SERVE, "--api-key-env", "KEY"], "only applies to --url"),
        (["--url", "http://127.0.0.1:1", "--fix"], "give the file"),
        (["--url", "http://127.0.0.1:1", "--api-key-env", "KEY"], "is not set"),
    ],
)
def test_bad_arguments(doctor, arguments, cause):
    assert_refused(doctor(*arguments), cause)


@pytest.mark.parametrize("as_json", [False, True])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.sh", f"HF_TOKEN=s3cret {SERVE} --api-key s3cret1 's3cret 2' --hf_token=s3cret3"),
        ("a.sh", f'K=s3cret; {SERVE} --api-key "$K" --admin-api-key ${{KEY:-s3cret4}}'),
        ("a.sh", f"{SERVE} --api-key s3c  # was sk-s3cret0123456789"),
        ("a.sh", "vllm serve 'https://me:s3cret@host/Kimi-K2.5?sig=s3cret'"),
        ("a.sh", f"""{SERVE} --extra '{{"aws_secret_access_key": "s3cret"}}'"""),
        ("a.sh", f"docker run -e 'DB_PASSWORD=a s3cret' vllm/vllm-openai {KIMI}"),
        ("a.yaml", f'services: {{a: {{command: [vllm, serve, {KIMI}, "--api-key", "s3c"]}}}}'),
        ("a.yaml", f"{{model-path: {KIMI}, api_key: s3cret}}"),
    ],
)
def test_secrets_are_never_printed(doctor, tmp_path, name, text, as_json):
    result = doctor(write(tmp_path / name, text), "--fix", as_json=as_json)
    assert "***" in result.stdout
    assert "s3c" not in result.stdout + result.stderr
    assert (tmp_path / name).read_text().count("s3c") == text.count("s3c")
    assert TOOL[2:] in (tmp_path / name).read_text().replace("_", "-")


def test_a_url_is_probed_with_the_key_in_the_named_variable(doctor, monkeypatch):
    keys = set()

    def respond(handler, request):
        keys.add(handler.headers["Authorization"])
        if request is None:
            return handler.answer({"data": [{"id": KIMI}]})
        if request.get("tools") or request.get("stream"):
            return handler.answer({"error": {"message": f"needs {SWITCH}"}}, 400)
        message = {"role": "assistant", "content": "Easy.</think>Four."}
        return handler.answer({"choices": [{"message": message, "finish_reason": "stop"}]})

    monkeypatch.setenv("LLM_KEY", "s3cret")
    with http_server(respond) as url:
        result = doctor("--url", url, "--api-key-env", "LLM_KEY")
    assert (result.returncode, keys) == (1, {"Bearer s3cret"})
    assert "leaked-reasoning" in result.errors
    assert "s3cret" not in result.stdout + result.stderr
