"""What a bundle does inside a Python, shown on a small package with an engine's name."""

import ast
import json
import re
import shutil
import sys
from functools import partial
from importlib.metadata import version
from pathlib import Path

import pytest

import bundle_support
from bundle_support import make_bundle, run_bare, write_files
from patch_support import FIXED, FIXED_TWICE, ORIGINAL, diff, snapshot
from support import cli

INIT = "from sglang._version import __version__\nfrom sglang import a\n"
FAILS = "class Thing:\n    def fail(self):\n        return 1 / 0\n"
MOVED = "# One more line.\n" + FAILS.replace("return 1 / 0", "raise KeyError('patched')")
FILES = {
    "__init__.py": INIT,
    "a.py": ORIGINAL,
    "srt/b.py": ORIGINAL,
    "srt/fails.py": FAILS,
    "srt/doomed.py": ORIGINAL,
    "gone/__init__.py": ORIGINAL,
}
FIRST, ALL_KINDS, OVERRIDDEN = "90.0", "91.0", "1.0.1"


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle")
    own = folder / "patches"
    # So that no release of these tests leaves a patch behind.
    write_patch = partial(bundle_support.write_patch, fixed_in="0")
    both = diff("a.py", ORIGINAL, FIXED) + diff("srt/b.py", ORIGINAL, FIXED)
    write_patch(own, "first", ">=90", both)
    write_patch(own, "a-second", ">=90", diff("a.py", FIXED, FIXED_TWICE), requires=["first"])
    write_patch(own, "apart", ">=90", diff("srt/fails.py", FAILS, MOVED))
    kinds = [
        diff("__init__.py", INIT, INIT + "patched = True\n"),
        diff("srt/added.py", "", "x = 1\n"),
        diff("srt/package/__init__.py", "", "from .inner import x\n"),
        diff("srt/package/inner.py", "", "x = 2\n"),
        diff("space/deep/module.py", "", "x = 3\n"),
        diff("srt/doomed.py", ORIGINAL, ""),
        diff("gone/__init__.py", ORIGINAL, ""),
    ]
    write_patch(own, "kinds", ">=91", "".join(kinds))
    write_patch(own, "repeated-text", f"=={OVERRIDDEN}", diff("a.py", ORIGINAL, FIXED))
    return make_bundle(folder / "bundle", patch_dirs=[own])


@pytest.fixture
def install(tmp_path):
    def install(release=FIRST, **changed):
        files = {**FILES, "_version.py": f"__version__ = {release!r}\n"}
        files |= {f"{name.replace('_', '/')}.py": text for name, text in changed.items()}
        return write_files(tmp_path / "site" / "sglang", files).parent

    return install


@pytest.fixture
def run(python, bundle):
    def run(program, *path):
        result = run_bare(python, program, bundle, *path)
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout.split()

    return run


VALUES = "import sglang.srt.b; print(sglang.a.line5, sglang.srt.b.line5)"
START_UP = """
import logging, sys, sglang
from toolgraft.adapter import announce, offered_grafts
logging.basicConfig(stream=sys.stdout, level="INFO")
announce("sglang", offered_grafts("sglang")[:1])
"""


def test_patches_apply_in_order_and_leave_no_trace(run, python, install):
    site = install()
    assert run_bare(python, VALUES, site).stdout == "5 5\n"  # this writes stock bytecode
    before = snapshot(site)
    assert any(name.endswith(".pyc") for name in before)
    assert run(VALUES, site) == ["FIVE", "five"]
    assert snapshot(site) == before


def test_no_patched_bytecode_is_left_for_a_start_without_the_bundle(run, python, install):
    site = install()
    assert run(VALUES, site) == ["FIVE", "five"]
    assert run_bare(python, VALUES, site).stdout == "5 5\n"


def test_child_processes_are_patched(run, install):
    program = f"""
import multiprocessing, subprocess, sys
subprocess.run([sys.executable, "-c", {VALUES!r}])
for method in "spawn", "forkserver":
    child = multiprocessing.get_context(method).Process(target=exec, args=[{VALUES!r}, {{}}])
    child.start(), child.join()
"""
    assert run(program, install()) == ["FIVE", "five"] * 3


def test_created_and_deleted_modules(run, install):
    program = """
import pkgutil, sglang.srt.added, sglang.srt.package, sglang.space.deep.module
from importlib.util import find_spec
print(sglang.patched, sglang.srt.added.x, sglang.srt.package.x, sglang.space.deep.module.x)
print(find_spec("sglang.srt.doomed"), find_spec("sglang.gone"))
print(*(each.name + "/" * each.ispkg for each in pkgutil.iter_modules(sglang.srt.__path__)))
"""
    found = "True 1 2 3 None None added b fails package/"
    assert run(program, install(ALL_KINDS)) == found.split()


def test_a_patched_module_runs_as_a_program(run, install):
    site = install(srt_b=ORIGINAL + "print(line5)\n")
    assert run(["-m", "sglang.srt.b"], site) == ["five"]


@pytest.mark.parametrize("call", ["{}", "try: {}\nexcept KeyError: traceback.print_exc()"])
def test_a_traceback_shows_the_line_that_ran(python, bundle, install, call):
    site = install()
    program = "import traceback, sglang.srt.fails as m\n" + call.format("m.Thing().fail()")
    frame = re.escape(f"{site}/sglang/srt/fails.py") + r' \(patched \w{8}\)", line 4, in fail\n'
    error = run_bare(python, program, bundle, site).stderr
    assert re.search(frame + r" +raise KeyError\('patched'\)\n", error), error


def test_inspect_reads_the_patched_source(run, install):
    program = f"""
import inspect, sglang.srt.fails as m
print(inspect.getsource(m) == {MOVED!r}, open(m.__file__).read() == {FAILS!r})
print(inspect.getsourcelines(m.Thing)[1], inspect.getsource(m.Thing.fail).split()[-1])
"""
    assert run(program, install()) == ["True", "True", "2", "KeyError('patched')"]


def test_a_patch_that_does_not_fit_is_left_out_whole(python, bundle, install):
    site = install(srt_b=ORIGINAL.replace("= 6", "= 'a fork'"))
    program = f"{VALUES}\nimport sglang.srt.fails as m; print(m.Thing.fail.__code__.co_firstlineno)"
    result = run_bare(python, program + START_UP, bundle, site)
    values, applied_apart, start_up = result.stdout.splitlines()
    assert (values, applied_apart) == ("5 5", "3")
    assert "it lacks the patches first, a-second" in start_up
    first, second = result.stderr.splitlines()
    assert (
        f"first does not fit sglang=={FIRST} in {site} (the hunk for python/sglang/srt/b" in first
    )
    assert "a-second does not fit" in second
    assert "it requires first" in second


@pytest.mark.parametrize("a", [FIXED, FIXED_TWICE], ids=["one", "both"])
def test_patches_that_are_on_disk_are_not_applied_again(run, install, a):
    assert run(VALUES, install(a=a, srt_b=FIXED)) == ["FIVE", "five"]


def test_the_start_up_line_counts_patches_in_memory_and_own_ones_override(run, install):
    line = " ".join(run(START_UP, install(OVERRIDDEN)))
    assert line.startswith("INFO:")
    assert line.endswith(f"into sglang {OVERRIDDEN}")


def test_the_start_up_line_knows_which_releases_were_measured(python, bundle, install):
    for release, is_untested in ("0.5.10", False), ("0.5.10.post99", True):
        line = run_bare(python, START_UP, bundle, install(release)).stdout
        assert ("untested" in line) == is_untested, line


def test_the_installer_s_version_comes_before_a_version_file(run, install):
    metadata = {"sglang-80.0.dist-info/METADATA": "Name: sglang\nVersion: 80.0\n"}
    assert run(VALUES, write_files(install(), metadata)) == ["5", "5"]


def test_an_editable_install_with_a_finder_of_its_own(run, install, tmp_path):
    finder = f"""
import sys
from importlib.machinery import PathFinder
class Finder:
    def find_spec(name, path=None, target=None):
        return PathFinder.find_spec(name, [{str(install("0.0.0.dev0"))!r}])
sys.meta_path.append(Finder)
"""
    metadata = {"sglang-90.0.dist-info/METADATA": "Name: sglang\nVersion: 90.0\n"}
    assert run(finder + VALUES, write_files(tmp_path / "other", metadata)) == ["FIVE", "five"]


def test_an_engine_that_is_installed_as_links(run, install, tmp_path):
    site = install()
    (site / "sglang/a.py").rename(tmp_path / "cached.py")
    (site / "sglang/a.py").symlink_to(tmp_path / "cached.py")
    (tmp_path / "link").symlink_to(site)
    assert run(VALUES, tmp_path / "link") == ["FIVE", "five"]


def test_a_stated_release_stands_in_for_a_missing_version(python, bundle, install, tmp_path):
    site = install("0.0.0.dev0")
    unknown = run_bare(python, VALUES, bundle, site)
    assert unknown.stdout == "5 5\n"
    assert "write the bundle with --engine sglang==VERSION" in unknown.stderr

    stated = make_bundle(tmp_path / "stated", "sglang==90.0", [bundle.parent / "patches"])
    result = run_bare(python, VALUES, stated, site)
    assert (result.stdout, result.stderr) == ("FIVE five\n", "")

    upgraded = run_bare(python, "import sglang; print(sglang.patched)", stated, install(ALL_KINDS))
    assert upgraded.stdout == "True\n"
    assert f"written for sglang 90.0; using the patches for {ALL_KINDS}" in upgraded.stderr


def test_an_own_patch_that_an_upgrade_leaves_behind_is_named(python, install, tmp_path):
    own, change = tmp_path / "own", diff("a.py", ORIGINAL, FIXED)
    bundle_support.write_patch(own, "forgotten", "<90", change)
    bundle_support.write_patch(own, "merged", "<90", change, fixed_in="90.0")
    bundle = make_bundle(tmp_path / "bundle", "sglang", [own])
    result = run_bare(python, VALUES, bundle, install())
    (warning,) = result.stderr.splitlines()
    assert f"your patch forgotten has no file for sglang=={FIRST}" in warning
    assert result.stdout == "5 5\n"


def test_the_engine_starts_from_a_damaged_bundle(python, bundle, install, tmp_path):
    damaged = tmp_path / "damaged"
    shutil.copytree(bundle, damaged)
    shutil.rmtree(damaged / "toolgraft_bundle/patches")
    result = run_bare(python, VALUES, damaged, install())
    assert result.stdout == "5 5\n"
    assert "applied no patch: UsageError: Cannot read" in result.stderr


def test_a_program_that_imports_no_engine_is_left_alone(run, python, bundle, install):
    program = """
import importlib.util, json, sys
found = [bool(importlib.util.find_spec(name)) for name in ("sglang", "vllm", "pluggy", "tomli")]
print(json.dumps([found, len(sys.path_hooks), sys.excepthook is sys.__excepthook__]))
print(json.dumps(sorted({*sys.modules} - {"sitecustomize", "importlib.machinery"})))
"""
    site = install()
    assert run(program, site) == run_bare(python, program, site).stdout.split()


def test_the_engine_s_libraries_win_and_missing_ones_are_supplied(run, python, bundle, install):
    program = "import sglang, packaging, pluggy; print(packaging.__file__, pluggy.__file__)"
    theirs, ours = run(program, install())
    assert theirs.startswith(f"{python.parents[1]}/lib/")
    assert ours == f"{bundle}/toolgraft_bundle/libraries.zip/pluggy/__init__.py"


def test_it_needs_only_the_standard_library(run, install):
    program = f"import sitecustomize; {VALUES}; import tomli; print(tomli.loads('a = 1')['a'])"
    assert run(["-S", "-c", program], install()) == ["FIVE", "five", "1"]


def test_the_library_works_without_an_engine(run):
    program = """
import importlib.metadata, toolgraft
print(toolgraft.parse("Hm.</think>Four.", model="moonshotai/Kimi-K2.6").content)
print(importlib.metadata.version("toolgraft"))
"""
    assert run(program) == ["Four.", version("toolgraft")]


def test_its_own_modules_are_precompiled_and_never_stale(python, bundle, tmp_path):
    moved = shutil.copytree(bundle, tmp_path / "moved", ignore=shutil.ignore_patterns("*.pyc"))
    edited = moved / "toolgraft/_errors.py"
    edited.write_text(edited.read_text() + "edited = True\n")
    program = """
import sys
sys.addaudithook(lambda event, a: event == "compile" and "toolgraft" in str(a[1]) and print(a[1]))
import toolgraft._errors, toolgraft._files
print(toolgraft._errors.edited, toolgraft._files.decode.__code__.co_filename)
"""
    printed = run_bare(python, program, moved).stdout.split()
    assert printed == [str(edited), "True", str(moved / "toolgraft/_files.py")]


def test_the_shadowed_sitecustomize_runs_once_and_can_be_imported(run, bundle, install, tmp_path):
    own = write_files(tmp_path / "own", {"sitecustomize/__init__.py": "print('own'); x = 1"})
    last = write_files(tmp_path / "last", {"sitecustomize.py": "print('shadowed anyway')"})
    program = f"import sitecustomize; print(sitecustomize.x); {VALUES}"
    second = shutil.copytree(bundle, tmp_path / "second")
    assert run(program, bundle, second, own, last, install()) == ["own", "1", "FIVE", "five"]


def test_a_sitecustomize_that_runs_the_next_one_causes_no_loop(run, install, tmp_path):
    chains = """
import importlib.machinery, importlib.util, os, sys
print("own")
others = [each for each in sys.path if each != os.path.dirname(__file__)]
spec = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
spec.loader.exec_module(importlib.util.module_from_spec(spec))
"""
    own = write_files(tmp_path / "own", {"sitecustomize.py": chains})
    assert run(VALUES, own, install()) == ["own", "FIVE", "five"]


def test_a_failing_sitecustomize_is_reported_as_usual(python, bundle, install, tmp_path):
    own = write_files(tmp_path / "own", {"sitecustomize.py": "import sglang\nraise KeyError(1)"})
    site = install()
    result = run_bare(python, VALUES, bundle, own, site)
    assert result.stdout == "FIVE five\n"
    assert result.stderr == run_bare(python, VALUES, own, site).stderr != ""


@pytest.mark.parametrize(
    "program", [["-m", "toolgraft"], [Path(sys.executable).with_name("toolgraft")]]
)
def test_the_command_line_works_with_a_bundle_on_its_path(bundle, program):
    arguments = "which", "kimi-k2.5", "--engine", "sglang==0.5.9", "--json"
    result = cli(*arguments, program=[sys.executable, *program], PYTHONPATH=bundle)
    (release,) = json.loads(result.stdout)["releases"]
    assert release["stock"]["passed"] < release["toolgraft"]["passed"]


def test_sitecustomize_has_the_syntax_of_old_pythons(bundle):
    tree = ast.parse((bundle / "sitecustomize.py").read_text(), feature_version=(3, 6))
    signatures = [each for each in ast.walk(tree) if isinstance(each, ast.FunctionDef)]
    evaluated = [each.returns for each in signatures]
    evaluated += [argument.annotation for each in signatures for argument in each.args.args]
    assert not any(isinstance(each, (ast.BinOp, ast.Subscript)) for each in evaluated)
