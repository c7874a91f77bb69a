"""One request to one server: what may be sent with it, waiting when told to, and why it failed."""

import json
import os
import random
import threading
import time
import weakref
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

import openai

from tokenproof._base.errors import InputError, first_line, flag
from tokenproof._base.progress import note
from tokenproof._models.address import Address, authorization, is_clients_default

SECONDS_FOR_A_REPLY = 300.0
"""A timeout doubles it for the rest of the run, or a slow server would be paid again and again in vain."""
FIRST_PAUSE = 0.5

_ATTEMPTS = 7  # with pauses that double, half a minute in all
_ATTEMPTS_WHEN_TOLD_TO_WAIT = 30
_ATTEMPTS_AT_FIRST_CONTACT = 3
_SECONDS_TO_CONNECT, _LONGEST_WAIT, _NOTICEABLE_WAIT = 10, 600, 5
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_SHORTEST_KEY = 8  # a shorter one, such as "none", may be a word of an honest reply
_LONGEST_MESSAGE = 300


class RejectedError(InputError):
    """The server will not take the request as it is."""

    def __init__(self, message: str, reason: str) -> None:
        super().__init__(message)
        self.reason = reason


class StoppedError(Exception):
    """The run is ending, for another request's failure or at the user's wish."""


class Server:
    """The client's own retries are off: they would pause one thread while the others go on, uncounted."""

    def __init__(self, address: Address, model: str, key_variable: str | None) -> None:
        self.address, self.model, self.stopping = address, model, threading.Event()
        self._authorization = authorization(address, key_variable, os.environ)
        self._secrets = list(filter(None, [(self._authorization or "").partition(" ")[2], *address.secrets]))
        self._not_before, self._patience, self.has_answered = 0.0, SECONDS_FOR_A_REPLY, False
        scheme, host, _ = address.origin
        self._client = openai.OpenAI(
            base_url=address.base,
            default_query=address.query,
            api_key="none",  # or it would take the environment's
            max_retries=0,
            # A redirect would take the text to another host, and a proxy could read plain HTTP.
            http_client=openai.DefaultHttpxClient(
                follow_redirects=False,
                verify=scheme == "https",  # loading the certificates takes longer than many calls
                trust_env=scheme == "https" and host not in _LOOPBACK,
            ),
        )
        weakref.finalize(self, self._client.close)
        self._headers: dict[str, Any] = {}
        if not is_clients_default(address, os.environ):
            # These come from OPENAI_ORG_ID, OPENAI_PROJECT_ID and OPENAI_CUSTOM_HEADERS.
            self._headers = dict.fromkeys(self._client.default_headers, openai.omit)
            self._headers |= dict.fromkeys(["Accept", "Content-Type"], "application/json")
            self._headers["User-Agent"] = self._client.user_agent
        self._headers["Authorization"] = self._authorization or openai.omit

    def complete(self, request: Mapping[str, Any], pay_again: Callable[[], None]) -> Any:
        """The reply's JSON. `pay_again` is called before a request is repeated that may have been billed."""
        problems = Counter[str]()
        while True:
            self._wait_until(0)
            told, patience, wrong_address = None, self._patience, ""
            try:
                return self._post(request, patience)
            except openai.APIStatusError as error:
                problem, told = self._if_passing(error), _seconds_to_wait(error.response.headers)
                may_be_billed = error.status_code >= 500
            except openai.APIConnectionError as error:
                cause = error.__cause__ or error
                problem, may_be_billed = f"gave no reply ({self._said(cause)})", _was_sent(cause)
                if not may_be_billed:
                    wrong_address = (
                        f"Cannot reach {self.address}: {self._said(cause)}. Check {flag.endpoint}, and that "
                        "the server is running."
                    )
                elif isinstance(error, openai.APITimeoutError):
                    self._patience = max(self._patience, 2 * patience)
            except ValueError:
                problem, may_be_billed = "gave a reply that cannot be read", True
                wrong_address = (
                    f"{self.address} does not answer as OpenAI's chat protocol says. Check {flag.endpoint}, "
                    "which usually ends in /v1."
                )
            problems[problem] += 1
            if wrong_address and not self.has_answered and problems[problem] >= _ATTEMPTS_AT_FIRST_CONTACT:
                raise InputError(wrong_address)
            self._pause(problems.total(), told, problem)
            if may_be_billed:
                pay_again()

    def _post(self, request: Mapping[str, Any], patience: float) -> Any:
        # As plain JSON: servers differ from OpenAI's types, and building those takes longer than a call.
        text = self._client.post(
            "/chat/completions",
            cast_to=str,
            body={"model": self.model, **request},
            options={
                "headers": self._headers,
                "timeout": openai.Timeout(patience, connect=_SECONDS_TO_CONNECT),
            },
        )
        reply = json.loads(self._hidden(text, _SHORTEST_KEY))
        if not (isinstance(reply, dict) and isinstance(reply.get("choices"), list)):
            raise ValueError("no chat completion")
        self.has_answered = True
        return reply

    def _if_passing(self, error: openai.APIStatusError) -> str:
        """What went wrong, if trying again may help. Any other failure is raised."""
        status, body = error.status_code, error.body
        said = self._said((body.get("message") or body) if isinstance(body, dict) else body)
        problem = f"answered {status} ({said})"
        if status >= 500 or (status in (408, 409, 429) and error.code != "insufficient_quota"):
            return problem
        if status == 401:  # its message may quote a part of the key
            cause = "does not accept the key" if self._authorization else "wants a key, and none was sent"
            raise InputError(
                f"{self.address} {cause} (401). Put a valid one in a variable, and name that in "
                f"{flag.api_key_env}."
            ) from None
        fixes = {
            403: f"Check that the key in {flag.api_key_env} may use {self.model}.",
            404: f"Check the model's name, {self.model}, and {flag.endpoint}, which usually ends in /v1.",
            429: "Add credit, and run again.",
        }
        if status < 400:
            fixes[status] = f"Redirects are not followed. Pass the final address as {flag.endpoint}."
        fix = fixes.get(status, f"If a text is too long for the model, pass {flag.max_length}.")
        raise RejectedError(f"{self.address} {problem}. {fix}", str(body)) from None

    def _pause(self, attempt: int, told: float | None, problem: str) -> None:
        if attempt >= (_ATTEMPTS if told is None else _ATTEMPTS_WHEN_TOLD_TO_WAIT):
            raise InputError(
                f"{self.address} {problem}, {attempt} times in a row. Run again later, or with a lower "
                f"{flag.concurrency}."
            )
        if told is None:
            self._wait_until(time.monotonic() + FIRST_PAUSE * 2 ** (attempt - 1) * random.uniform(0.75, 1))
        elif told > _LONGEST_WAIT:
            raise InputError(
                f"{self.address} {problem}, and asks for {told / 60:,.0f} minutes' rest. Run again then."
            )
        else:
            if told >= _NOTICEABLE_WAIT and self._not_before < time.monotonic():
                note(f"Waiting {told:.0f} s, as {self.address} asks.")
            self._not_before = max(self._not_before, time.monotonic() + told)

    def _wait_until(self, moment: float) -> None:
        """And until the end of any rest that the server has asked of another thread."""
        while not self.stopping.is_set():
            if (left := max(moment, self._not_before) - time.monotonic()) <= 0:
                return
            self.stopping.wait(left)
        raise StoppedError

    def _said(self, message: object) -> str:
        text = (
            first_line(message) if isinstance(message, BaseException) else str(message or "no reason given")
        )
        return " ".join(self._hidden(text, 1).split())[:_LONGEST_MESSAGE].rstrip(".")

    def _hidden(self, text: str, shortest: int) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "***") if len(secret) >= shortest else text
        return text


def _was_sent(cause: BaseException) -> bool:
    """By the name, since the client does not export its transport's errors."""
    return not type(cause).__name__.startswith(("Connect", "Proxy"))


def _seconds_to_wait(headers: Mapping[str, str]) -> float | None:
    """Retry-After holds seconds or a date (RFC 9110). OpenAI and Azure add milliseconds."""
    readings: list[Callable[[], float]] = [
        lambda: float(headers["retry-after-ms"]) / 1000,
        lambda: float(headers["retry-after"]),
        lambda: parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time(),
    ]
    for reading in readings:
        with suppress(KeyError, ValueError):
            if (seconds := reading()) > 0:
                return seconds
    return None
