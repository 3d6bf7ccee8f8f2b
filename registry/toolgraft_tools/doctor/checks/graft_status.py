"""Works out whether toolgraft will load in a launch, and which patches its engine lacks."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass

from packaging.version import Version

from toolgraft._errors import ToolgraftError
from toolgraft._patches.patch import Patch
from toolgraft._patches.tree import as_text, from_root, read_bytes
from toolgraft._registry import installed
from toolgraft.catalog import PluginLoader, Release
from toolgraft_tools.doctor.deployment import Deployment
from toolgraft_tools.doctor.finding import Finding
from toolgraft_tools.doctor.launch.containers import official_entrypoint
from toolgraft_tools.doctor.launch.context import Context
from toolgraft_tools.doctor.launch.text import shown, unknowns
from toolgraft_tools.matrix.digests import patches_for

_OFF = ("", "0", "false", "no", "n", "off")
_BUNDLE = "Run `toolgraft bundle DIR`, mount DIR read-only, and put it first in PYTHONPATH."


@dataclass(frozen=True)
class GraftStatus:
    obstacles: list[Finding]
    """What stops toolgraft from loading or serving the model. The effect depends on the flags."""
    doubt: str | None
    """Why it is unknown whether toolgraft will load."""
    missing: list[Patch]
    patch_advice: str

    @property
    def will_load(self) -> bool:
        return not self.obstacles and not self.doubt

    def has(self, *codes: str) -> bool:
        return any(each.code in codes for each in self.obstacles)


def grafting(deployment: Deployment) -> GraftStatus:
    python, loader = deployment.python, deployment.launch.launcher.plugins
    missing = _missing_patches(deployment)
    option = python and f"--python {shlex.quote(python.python)}"
    advice = f"Run `toolgraft patch apply {option}`." if python else _BUNDLE
    obstacles = [*_bypasses(deployment), *_refusal(deployment)]
    if loader:
        obstacles += [*_not_installed(deployment, loader), *_left_out(deployment, loader)]
        if any(patch.name == loader.patch for patch in missing or ()):
            problem = f"{deployment.title} loads no plugins without the patch {loader.patch}."
            obstacles.append(Finding("missing-patches", problem, "", advice))
    return GraftStatus(obstacles, _doubt(deployment, missing), missing or [], advice)


def _doubt(deployment: Deployment, missing: list[Patch] | None) -> str | None:
    launch, context = deployment.launch, deployment.launch.context
    loader = launch.launcher.plugins
    if loader is None:
        return f"the plugin of {launch.engine.name} does not say how it loads plugins"
    if deployment.python is None and not _has_bundle(deployment):
        return f"no Python with {launch.engine.name} was found for this launch"
    if context.unread:
        return f"{context.unread[0]} was not read"
    for name in (loader.variable, *(each.variable for each in launch.launcher.bypasses)):
        if name and unknowns(context.get(name)):
            return f"{name} is {shown(context.get(name))}"
    if deployment.version is None:
        return f"the version of {launch.engine.name} is unknown"
    needed = [patch.name for patch in patches_for(deployment.verdict.release)]
    if missing is None and loader.patch in needed:
        return "the engine's files could not be read"
    return None


def _is_stock_image(deployment: Deployment) -> bool:
    """Whether it is an official image to which the launch adds no packages."""
    context = deployment.launch.context
    is_official = official_entrypoint(deployment.launch.launcher, context.image or "") is not None
    seen = filter(None, map(context.locate, context.python_path))
    has_more = (
        any("-packages" in point for point in context.mounts)
        or any(next(folder.glob("toolgraft*"), None) for folder in seen)
        or any("toolgraft" in each or "bundle" in each for each in _unseen_folders(context))
    )
    return is_official and not (context.adds_packages or context.unread or has_more)


def _has_bundle(deployment: Deployment) -> bool:
    context = deployment.launch.context
    return any(context.locate(f"{each}/toolgraft-bundle.json") for each in context.python_path)


def _unseen_folders(context: Context) -> list[str]:
    """Return what the launch says of each folder in PYTHONPATH whose content may be anything."""
    volumes = {point: text for point, text in context.mounts.items() if isinstance(text, str)}
    return [
        f"{folder} {text}"
        for folder in context.python_path
        for point, text in (volumes | ({folder: ""} if unknowns(folder) else {})).items()
        if f"{folder}/".startswith(point.rstrip("/") + "/")
    ]


def _missing_patches(deployment: Deployment) -> list[Patch] | None:
    """Return the patches that the engine lacks, or None if that cannot be determined."""
    engine, python = deployment.launch.engine, deployment.python
    if deployment.version is None:
        return None
    if _has_bundle(deployment):  # it applies them in memory
        return []
    release = Release(engine, deployment.version)
    if not (root := python and python.root(engine)):
        return patches_for(release) if _is_stock_image(deployment) else None

    def read(path: str) -> str | None:  # a Tree would resolve /proc/PID/root to our own
        return as_text(read_bytes(root / from_root(engine, path)))

    try:
        return [patch for patch in patches_for(release) if not patch.is_in(read)]
    except (ToolgraftError, OSError):
        return None


def _not_installed(deployment: Deployment, loader: PluginLoader) -> Iterator[Finding]:
    python, format = deployment.python, deployment.identity.format
    if python is None:
        if _is_stock_image(deployment):
            problem = f"toolgraft is not installed in the image {deployment.launch.context.image}"
            if _unseen_folders(deployment.launch.context):
                problem += ", unless it is in a volume in PYTHONPATH."
                yield Finding("not-installed", problem, "", _BUNDLE, "warning")
            else:
                yield Finding("not-installed", f"{problem}.", "", _BUNDLE)
        return
    registry, missing = installed(), None
    plugin = (registry.reasoning.plugins | registry.tool_calls.plugins).get(format or "")
    if loader.name not in (each.name for each in python.entry_points(loader.group)):
        missing = "toolgraft"
    elif plugin and plugin not in (each.value for each in python.entry_points("toolgraft")):
        missing = f"toolgraft's plugin {plugin}"
    if missing:
        problem = f"{missing} is not installed for {python.python}."
        fix = f"Run `{shlex.quote(python.python)} -m pip install .` in a clone of {missing}."
        yield Finding("not-installed", problem, "", fix)


def _left_out(deployment: Deployment, loader: PluginLoader) -> Iterator[Finding]:
    context, variable = deployment.launch.context, loader.variable
    if variable is None or variable not in context.variables or unknowns(context.get(variable)):
        return
    given = context.get(variable).split(",")
    names = [name.strip() for name in given if name.strip()]
    if not (loader.name in given or (loader.is_lenient and (loader.name in names or not names))):
        wanted = ",".join(dict.fromkeys([*names, loader.name]))
        problem = f"{variable} is {context.get(variable)!r}, which excludes toolgraft."
        fix = f"Set {variable} to {wanted}."
        yield Finding("left-out", problem, "", fix)


def _bypasses(deployment: Deployment) -> Iterator[Finding]:
    launch, version = deployment.launch, deployment.version
    for each in launch.launcher.bypasses:
        flag, value = launch.flag(each.flag), launch.context.get(each.variable or "")
        is_on = flag.is_on if flag else value.lower() not in _OFF and not unknowns(value)
        if is_on and (version is None or version >= Version(each.since)):
            switch = each.flag or each.variable
            problem = f"{switch} turns on {each.name}, which bypasses toolgraft."
            proxy = "keep the stock parsers and run `toolgraft proxy --upstream URL` in front"
            fix = f"Remove {each.flag}." if flag else f"Unset {each.variable}, or {proxy}."
            yield Finding("passed-by", problem, "", fix)


def is_native(deployment: Deployment) -> bool:
    """Whether the engine parses this model itself, whichever parser is configured."""
    family, format = deployment.identity.family, deployment.identity.format
    families = [family] if family else installed().families(format or "")
    return any(each.model_type in deployment.launch.launcher.native_types for each in families)


def _refusal(deployment: Deployment) -> Iterator[Finding]:
    refusal = deployment.verdict.refusal
    if refusal or is_native(deployment):
        reason = refusal or "The engine parses this model itself, whichever parser is set."
        problem = f"toolgraft does not serve this model on {deployment.title}. {reason}"
        fix = "Use the stock parsers, with `toolgraft proxy --upstream URL` in front to fix them."
        yield Finding("not-served", problem, "", fix)
