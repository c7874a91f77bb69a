"""An endpoint's address, kept apart from the secrets in it, and which key may be sent there."""

import base64
import re
from collections.abc import Mapping
from typing import Self
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from tokenproof._base.errors import InputError, flag

_OPENAI = "https://api.openai.com/v1"
_PUBLIC_PARAMETERS = ("api-version",)  # Azure's. Any other may be a key.


class Address(str):
    """As it may be shown and stored: with no user, password or query. It carries those along."""

    login: str
    query: dict[str, str]

    @classmethod
    def of(cls, given: str) -> Self:
        if isinstance(given, cls):
            return given
        # By hand, since urlsplit takes a password with a slash or a question mark in it for the host.
        parts = re.fullmatch(r"(\w+://)?(?:(.*)@)?([^?#]*)\??([^#]*).*", given.strip(), re.DOTALL)
        assert parts
        scheme, login, place, query = parts.groups("")
        parameters = dict(parse_qsl(query))
        public = urlencode({name: parameters[name] for name in _PUBLIC_PARAMETERS if name in parameters})
        base = scheme.lower() + place.rstrip("/").removesuffix("/chat/completions")
        address = cls(f"{base}?{public}" if public else base)
        address.login, address.query = login, parameters
        return address

    @property
    def base(self) -> str:
        return self.partition("?")[0]

    @property
    def origin(self) -> tuple[str, str | None, int]:
        parts = urlsplit(self)
        return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)

    @property
    def secrets(self) -> list[str]:
        user, _, password = self.login.partition(":")
        private = (value for name, value in self.query.items() if name not in _PUBLIC_PARAMETERS)
        return [password or user, unquote(password or user), *private]


def require_address(address: Address) -> None:
    """No message repeats it, since a mistyped one may show its password in any place."""
    if re.search("[/?#]", address.login):
        raise InputError(
            f"The host of {flag.endpoint} is unclear. In a password, write / ? # as %2F %3F %23. After the "
            "host, write @ as %40."
        )
    try:
        scheme, host, _ = address.origin
    except ValueError:
        scheme = host = ""
    if scheme not in ("http", "https") or not host or not address.isprintable() or " " in address:
        raise InputError(f"{flag.endpoint} must be an address such as http://localhost:8080/v1.")


def is_clients_default(address: Address, environment: Mapping[str, str]) -> bool:
    """Whether the `openai` client would go there unasked, so that its variables are meant for it."""
    default = Address.of(environment.get("OPENAI_BASE_URL") or _OPENAI)
    try:
        return (address.origin, urlsplit(address).path) == (default.origin, urlsplit(default).path)
    except ValueError:
        return False


def authorization(address: Address, variable: str | None, environment: Mapping[str, str]) -> str | None:
    """The header's value, from the named variable, the address's own login, or OPENAI_API_KEY."""
    if variable is None and address.login:
        user, _, password = map(unquote, address.login.partition(":"))
        return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()
    is_openai = address.origin == Address.of(_OPENAI).origin
    if variable is None and not (is_openai or is_clients_default(address, environment)):
        return None
    key = environment.get("OPENAI_API_KEY" if variable is None else variable, "").strip()
    # The variable goes unnamed, since a key is easily passed in the place of its name.
    if variable is not None and not key:
        raise InputError(
            f"The variable that {flag.api_key_env} names is not set. Give its name, and not the key."
        )
    if not (key.isascii() and key.isprintable()):
        raise InputError("The API key holds a line break or a character that is not ASCII. Set it again.")
    return f"Bearer {key}" if key else None
