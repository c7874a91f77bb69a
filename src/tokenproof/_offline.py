"""Reading from the hub's cache when the hub cannot be reached."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any
from unittest import mock

from huggingface_hub import constants, get_session


def cache_if_offline() -> AbstractContextManager[Any]:
    """Left alone, the hub's client waits 23 s, and warns a dozen times, for each file that might exist."""
    try:
        if not constants.HF_HUB_OFFLINE:
            get_session().head(
                constants.ENDPOINT, timeout=constants.HF_HUB_ETAG_TIMEOUT
            )  # any answer will do
    except Exception:  # which HTTP library raises depends on the client's version
        return mock.patch.object(constants, "HF_HUB_OFFLINE", True)
    return nullcontext()
