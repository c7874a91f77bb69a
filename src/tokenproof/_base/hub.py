"""Getting by when the hub cannot serve a file, and saying why it did not."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any

CHECK_THE_NAME = "Check the name. A private model also needs `hf auth login`."
_OFFLINE = "In offline mode only the cache is read. Check the name, or unset the HF_..._OFFLINE variable."
_LOG_IN = "Accept its terms on its page, and then run `hf auth login`."


@contextmanager
def cache_if_unreachable(repository: str, kind: str = "model", *, offline: bool = False) -> Iterator[None]:
    """Left alone, the hub's client waits 23 s, and warns a dozen times, for each file that might exist."""
    from huggingface_hub import constants

    outage = _OFFLINE if offline or constants.HF_HUB_OFFLINE else _outage(repository, kind)
    # Not every request of transformers, PEFT and `datasets` can be told `local_files_only`.
    as_it_was, constants.HF_HUB_OFFLINE = constants.HF_HUB_OFFLINE, outage is not None
    try:
        yield
    except Exception as error:
        if outage:
            error.add_note(outage)
        raise
    finally:
        constants.HF_HUB_OFFLINE = as_it_was


def advice_on(error: BaseException) -> str | None:
    """If a wrong name is not the cause."""
    from huggingface_hub.errors import GatedRepoError, RevisionNotFoundError

    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, GatedRepoError) or "gated" in str(cause).split():
            return f"It is gated. {_LOG_IN}"
        if isinstance(cause, RevisionNotFoundError):
            return "Check the revision after the @."
        cause = cause.__cause__
    return next(iter(getattr(error, "__notes__", ())), None)


def lacks_model(repository: str) -> bool:
    """Whether the cache has no such model, and the hub says that it has none either."""
    from huggingface_hub import constants, hf_raise_for_status
    from huggingface_hub.errors import HFValidationError, RepositoryNotFoundError
    from huggingface_hub.file_download import repo_folder_name

    try:
        folder = repo_folder_name(repo_id=repository, repo_type="model")
        if not (constants.HF_HUB_OFFLINE or os.path.exists(os.path.join(constants.HF_HUB_CACHE, folder))):
            hf_raise_for_status(_asked_for_a_file(repository, "model"))
    except Exception as error:  # any other trouble is for the loading to explain
        return type(error) in (RepositoryNotFoundError, HFValidationError)
    return False


def _asked_for_a_file(repository: str, kind: str) -> Any:
    from huggingface_hub import constants, get_session, hf_hub_url
    from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

    # A file's address, since the front page may answer while files are refused.
    address = hf_hub_url(repository, "config.json" if kind == "model" else "README.md", repo_type=kind)
    timeout = constants.HF_HUB_ETAG_TIMEOUT
    return get_session().head(address, headers=build_hf_headers(), timeout=timeout, follow_redirects=False)


def _outage(repository: str, kind: str) -> str | None:
    try:
        answer = _asked_for_a_file(repository, kind)
    except ValueError:  # no repository could have this name
        return None
    except Exception:  # which HTTP library raises depends on the client's version
        return "The hub cannot be reached. Check the name; one that is not cached also needs the network."
    if answer.status_code == HTTPStatus.TOO_MANY_REQUESTS or answer.is_server_error:
        return f"It is not cached, and the hub answers {answer.status_code}. Try again later."
    return None
