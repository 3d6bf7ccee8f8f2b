"""Reads a model's config and template files from the Hugging Face Hub or its local cache."""

from collections.abc import Sequence
from concurrent.futures import Future, TimeoutError
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import NamedTuple

import huggingface_hub as client
from huggingface_hub import constants, errors
from huggingface_hub.utils.tqdm import disable_progress_bars

from toolgraft._errors import UsageError
from toolgraft_tools.identify.model_files import CONFIG, NAMES, TOKENIZER, check_size, read_folder

REQUEST_SECONDS = 5
TOTAL_SECONDS = 20


class Unreadable(Exception):
    """The files could not be fetched. The message is the cause; `way_out` is what to try."""

    def __init__(self, cause: str, way_out: str, *, exists: bool = False) -> None:
        super().__init__(cause)
        self.way_out, self.exists = way_out, exists


class Repository(NamedTuple):
    id: str
    contents: dict[str, bytes]


def cached(repo: str, wanted: Sequence[str] = NAMES) -> Repository | None:
    """Return the locally cached copy, if it has both the model's and the tokenizer's config."""
    paths = [client.try_to_load_from_cache(repo, name) for name in (CONFIG, TOKENIZER)]
    if not all(isinstance(path, str) for path in paths):
        return None
    return Repository(repo, read_folder(Path(str(paths[0])).parent, wanted))


def download(repo: str, wanted: Sequence[str] = NAMES) -> Repository:
    if constants.HF_HUB_OFFLINE:
        raise Unreadable("HF_HUB_OFFLINE is set", "unset it, or give the model's folder")
    # The client retries, and environment variables can lengthen its timeouts, so it runs in a
    # thread under one overall deadline.
    result: Future[Repository] = Future()
    # Avoid the user's cache: a newer revision there would hide the weights they downloaded.
    with TemporaryDirectory(prefix="toolgraft-", ignore_cleanup_errors=True) as scratch:

        def work() -> None:
            try:
                result.set_result(_download(repo, wanted, scratch))
            except Exception as error:
                result.set_exception(error)

        Thread(target=work, daemon=True).start()
        try:
            return result.result(TOTAL_SECONDS)
        except UsageError:
            raise
        except Exception as error:  # client releases use different HTTP libraries
            raise explained(error) from None


def _download(repo: str, wanted: Sequence[str], scratch: str) -> Repository:
    disable_progress_bars()
    names = list(wanted)
    try:
        info = client.model_info(repo, timeout=REQUEST_SECONDS)
    except errors.HfHubHTTPError:  # some mirrors serve only files; a real error recurs below
        pass
    else:
        if info.id and info.id.lower() == repo.lower():
            repo = info.id
        if info.siblings:
            names = [each.rfilename for each in info.siblings if each.rfilename in wanted]

    contents = {}
    for name in names:
        try:
            url = client.hf_hub_url(repo, name)
            size = client.get_hf_file_metadata(url, timeout=REQUEST_SECONDS).size
        except errors.EntryNotFoundError:
            continue
        check_size(f"{name} of {repo}", size or 0)
        path = client.hf_hub_download(repo, name, cache_dir=scratch, etag_timeout=REQUEST_SECONDS)
        contents[name] = Path(path).read_bytes()
    return Repository(repo, contents)


def explained(error: Exception) -> Unreadable:
    folder = "or give the model's folder"
    if isinstance(error, errors.GatedRepoError):
        way_out = f"accept its terms on the hub and set HF_TOKEN, {folder}"
        return Unreadable("it is gated", way_out, exists=True)
    if isinstance(error, errors.RepositoryNotFoundError):
        way_out = f"check the id, set HF_TOKEN, {folder}"
        return Unreadable("the hub has no such model, or it is private", way_out)
    if isinstance(error, errors.HfHubHTTPError) and error.response is not None:
        status = error.response.status_code
        way_out = "check the id and HF_TOKEN" if status in (401, 403, 404) else "try again later"
        return Unreadable(f"the hub returned HTTP status {status}", f"{way_out}, {folder}")
    why = "timed out" if isinstance(error, TimeoutError) else type(error).__name__
    way_out = f"check the network and HF_ENDPOINT, {folder}"
    return Unreadable(f"the hub cannot be reached ({why})", way_out)
