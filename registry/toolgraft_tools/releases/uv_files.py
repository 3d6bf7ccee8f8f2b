"""uv's configuration files, found and read as uv does."""

import os
from pathlib import Path
from typing import Any

from toolgraft._errors import UsageError
from toolgraft._files import read_text
from toolgraft._toml import toml

Table = dict[str, Any]
_PYPROJECT = "pyproject.toml"
_TRUE = ("1", "true", "yes", "on", "y", "t")


def is_true(setting: str | None) -> bool:
    return (setting or "").lower() in _TRUE


def user_folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")


def chosen_file() -> Path | None:
    """The file that UV_CONFIG_FILE names, which replaces all others."""
    chosen = os.environ.get("UV_CONFIG_FILE")
    return _working_folder() / chosen if chosen else None


def uv_files() -> list[Path]:
    """From the highest priority to the lowest."""
    if chosen := chosen_file():
        return [chosen] if chosen.is_file() else []
    if is_true(os.environ.get("UV_NO_CONFIG")):
        return []
    shared = filter(None, (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":"))
    system = (Path(folder, "uv", "uv.toml") for folder in (*shared, "/etc"))
    files = project_file(), user_folder() / "uv" / "uv.toml", next(filter(_is_file, system), None)
    return [file for file in files if file and _is_file(file)]


def project_file() -> Path | None:
    """The nearest `uv.toml`, or `pyproject.toml` with `[tool.uv]`, from the workspace's root up."""
    if chosen_file() or is_true(os.environ.get("UV_NO_CONFIG")):
        return None
    start = _workspace_root((_working_folder() / os.environ.get("UV_PROJECT", "")).resolve())
    for folder in (start, *start.parents):
        if _is_file(folder / "uv.toml"):
            return folder / "uv.toml"
        if _tool_uv(_pyproject(folder)) is not None:
            return folder / _PYPROJECT
    return None


def read_settings(file: Path) -> Table:
    """With each local index as an absolute path, since uv takes it from the file's folder."""
    try:
        content = toml.loads(read_text(file))
        settings = (_tool_uv(content) or {}) if file.name == _PYPROJECT else content
        for table in (settings.get("pip", {}), settings):
            for key in table.keys() & {"extra-index-url", "find-links"}:
                table[key] = [_anchored(each, file) for each in _listed(table[key])]
            if "index-url" in table:
                table["index-url"] = _anchored(table["index-url"], file)
            for index in _listed(table.get("index", [])):
                index["url"] = _anchored(index["url"], file)
        return settings
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise _invalid(file, error) from None


def _working_folder() -> Path:
    return Path(os.environ.get("UV_WORKING_DIR", "")).absolute()


def _workspace_root(start: Path) -> Path:
    """Inside a project, uv looks at no folder below its root; in a workspace, none below that."""
    projects = (each for each in (start, *start.parents) if _is_file(each / _PYPROJECT))
    if (project := next(projects, None)) is None:
        return start
    if _workspace(project) is not None:
        return project
    if "project" not in _pyproject(project):
        return start
    outer = next(projects, None)
    if outer and (workspace := _workspace(outer)):
        try:
            listed, excluded = (_matches(outer, workspace, key) for key in ("members", "exclude"))
            if project in listed - excluded:
                return outer
        except (ValueError, TypeError, AttributeError, NotImplementedError) as error:
            raise _invalid(outer / _PYPROJECT, error) from None
    return project


def _matches(root: Path, workspace: Table, key: str) -> set[Path]:
    patterns = (each for each in _listed(workspace.get(key, [])) if Path(each).parts)
    return {folder.resolve() for pattern in patterns for folder in root.glob(pattern)}


def _workspace(folder: Path) -> Any:
    settings = _tool_uv(_pyproject(folder))
    return settings.get("workspace") if isinstance(settings, dict) else None


def _pyproject(folder: Path) -> Table:
    """uv skips an invalid file with a warning. We skip it only if it has no uv settings."""
    file = folder / _PYPROJECT
    if not (_is_file(file) and os.access(file, os.R_OK)):
        return {}
    try:
        return toml.loads(read_text(file))
    except (ValueError, RecursionError, UsageError) as error:
        if b"tool.uv" in file.read_bytes():
            raise _invalid(file, error) from None
        return {}


def _tool_uv(pyproject: Table) -> Any:
    tools = pyproject.get("tool")
    return tools.get("uv") if isinstance(tools, dict) else None


def _anchored(address: str, file: Path) -> str:
    is_path = "://" not in address and not address.startswith(("file:", "$"))
    return os.path.normpath(file.parent / address) if is_path else address


def _listed(value: Any) -> list[Any]:
    if not isinstance(value, list):
        raise TypeError
    return value


def _is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113  (`Path.is_file` raises in an unreadable folder)


def _invalid(file: Path, error: Exception) -> UsageError:
    where = f" ({error})" if isinstance(error, toml.TOMLDecodeError) else ""
    return UsageError(f"{file} is not a valid uv configuration{where}; fix it.")
