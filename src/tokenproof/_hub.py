"""Getting by when the hub cannot serve a file, and saying why it did not."""

from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from unittest import mock

_LOG_IN = "Accept its terms on its page, and then run `hf auth login`."


@contextmanager
def cache_if_unreachable(repository: str, kind: str = "model") -> Iterator[None]:
    """Left alone, the hub's client waits 23 s, and warns a dozen times, for each file that might exist."""
    from huggingface_hub import constants

    outage = None if constants.HF_HUB_OFFLINE else _outage(repository, kind)
    try:
        with mock.patch.object(constants, "HF_HUB_OFFLINE", constants.HF_HUB_OFFLINE or outage is not None):
            yield
    except Exception as error:
        if outage:
            error.add_note(outage)
        raise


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


def _outage(repository: str, kind: str) -> str | None:
    from huggingface_hub import constants, get_session, hf_hub_url
    from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

    # A file's address, since the front page may answer while files are refused.
    address = hf_hub_url(repository, "config.json" if kind == "model" else "README.md", repo_type=kind)
    try:
        answer = get_session().head(
            address, headers=build_hf_headers(), timeout=constants.HF_HUB_ETAG_TIMEOUT, follow_redirects=False
        )
    except Exception:  # which HTTP library raises depends on the client's version
        return "The hub cannot be reached. Check the name; one that is not cached also needs the network."
    if answer.status_code == HTTPStatus.TOO_MANY_REQUESTS or answer.is_server_error:
        return f"It is not cached, and the hub answers {answer.status_code}. Try again later."
    return None
