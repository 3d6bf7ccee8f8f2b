"""Asks the user's package index which wheels a project has."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.request import url2pathname

import httpx
from packaging.utils import canonicalize_name, parse_wheel_filename
from packaging.version import Version
from pypi_simple import ACCEPT_JSON_PREFERRED, PYPI_SIMPLE_ENDPOINT, ProjectPage

from toolgraft._errors import ToolgraftError
from toolgraft_tools.releases import web
from toolgraft_tools.releases.settings import index_settings
from toolgraft_tools.releases.wheel import local_sources, remote_sources

MAX_PAGE_BYTES = 64 << 20


@dataclass(frozen=True)
class Wheel:
    filename: str
    address: str
    yanked: bool = False


class Index:
    def __init__(self) -> None:
        self._settings = index_settings()
        self._client = web.client(self._settings.certificate, self._settings.proxy)

    def wheels(self, project: str) -> dict[Version, Wheel]:
        """One wheel for each version. Their Python files do not depend on the platform."""
        name, found = canonicalize_name(project), list[Wheel]()
        for index in self._settings.indexes:
            if not (found and self._settings.first_index_only):
                found += self._links(f"{(index or PYPI_SIMPLE_ENDPOINT).rstrip('/')}/{name}/")
        for links in self._settings.find_links:
            found += self._links(links)
        chosen: dict[Version, Wheel] = {}
        for wheel in sorted(found, key=lambda each: (each.yanked, "x86_64" not in each.filename)):
            with suppress(ValueError):  # not a wheel, or a misnamed one
                owner, version, _, _ = parse_wheel_filename(wheel.filename)
                if owner == name:
                    chosen.setdefault(version, wheel)
        return chosen

    def sources(self, wheel: Wheel, package: str) -> dict[str, bytes]:
        """The package's Python and data files, by their paths in the wheel."""
        if path := _local(wheel.address):
            return local_sources(path, package)
        return remote_sources(self._client, wheel.address, package)

    def _links(self, address: str) -> Iterator[Wheel]:
        path = _local(address)
        if path and path.is_dir() and not (path / "index.html").is_file():
            yield from (Wheel(file.name, file.as_uri()) for file in sorted(path.glob("*.whl")))
        elif page := (_read_page(path) if path else self._get_page(address)):
            for link in page.packages:
                # A page on the network must not make us read this machine's files.
                if path or not _local(link.url):
                    yield Wheel(link.filename, link.url, link.is_yanked)

    def _get_page(self, address: str) -> ProjectPage | None:
        try:
            headers = {"Accept": ACCEPT_JSON_PREFERRED}
            with self._client.stream("GET", address, headers=headers) as response:
                if response.status_code == httpx.codes.NOT_FOUND:
                    return None
                body = web.read_limited(response.raise_for_status(), MAX_PAGE_BYTES)
            if "json" in response.headers.get("Content-Type", ""):
                return ProjectPage.from_json_data(json.loads(body), str(response.url))
            return ProjectPage.from_html("", body, str(response.url))
        except Exception as error:  # pypi_simple's errors have no common base
            raise ToolgraftError(
                f"Cannot read your package index at {web.shown(address)} ({web.reason(error)}); "
                "check the connection and pip's or uv's settings."
            ) from None


def _read_page(path: Path) -> ProjectPage | None:
    file = path / "index.html" if path.is_dir() else path
    return ProjectPage.from_html("", file.read_bytes(), file.as_uri()) if file.is_file() else None


def _local(address: str) -> Path | None:
    parts = web.split(address)
    if parts.scheme == "file":
        return Path(url2pathname(parts.path)).absolute()
    return None if parts.scheme else Path(address).expanduser().absolute()
