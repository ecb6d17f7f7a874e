"""Access control: allowed host names, the bearer token and browser sessions."""

import hashlib
import hmac
import re
import secrets
import time
from collections.abc import Iterable
from ipaddress import ip_address

from analysis.errors import UserError

MIN_TOKEN_LENGTH = 16
SESSION_LIFETIME_SECONDS = 14 * 24 * 3600
LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
HOST_HEADER_PATTERN = re.compile(
    r"(?:\[(?P<address>[0-9a-f:.]+)\]|(?P<name>[a-z0-9._-]+))(?::[0-9]{1,5})?"
)


class AccessPolicy:
    """Host, token and session checks.

    Without `token`, one is generated for a loopback host; any other host raises UserError.
    """

    def __init__(
        self, address: str = "127.0.0.1", *, token: str | None = None, hosts: Iterable[str] = ()
    ) -> None:
        host_names = {address.lower(), *map(_validate_host_name, hosts)}
        public_names = sorted(name for name in host_names if not is_loopback(name))
        if public_names and not token:
            raise UserError(
                f"serving as {public_names[0] or 'every address'} needs a token: set "
                f"HIDDEN_VOICES_TOKEN to a secret of {MIN_TOKEN_LENGTH} characters or more"
            )
        if token and not re.fullmatch(f"[!-~]{{{MIN_TOKEN_LENGTH},}}", token):
            raise UserError(
                f"HIDDEN_VOICES_TOKEN needs {MIN_TOKEN_LENGTH} or more ASCII characters "
                "and no spaces"
            )
        self._allowed_hosts = (host_names | {*LOOPBACK_NAMES}) - {"0.0.0.0", "::"}
        secret = token or secrets.token_hex(24)
        # Only a generated token, which expires with the process, is printed or accepted in a URL.
        self.link_token = None if token else secret
        self._token_digest = _hash_secret(secret)
        # Cookies are sent to every port of a host, so session ids are not derived from the token.
        self._session_expiries: dict[bytes, float] = {}

    def is_allowed_host(self, host_header: str, *, local_address: str) -> bool:
        """Return whether `host_header` names an allowed host or the socket's `local_address`."""
        name = _parse_host_header(host_header)
        return name in self._allowed_hosts or name == local_address

    def is_valid_token(self, token: str) -> bool:
        return hmac.compare_digest(_hash_secret(token), self._token_digest)

    def open_session(self) -> str:
        session_id = secrets.token_urlsafe(32)
        self._session_expiries[_hash_secret(session_id)] = time.time() + SESSION_LIFETIME_SECONDS
        return session_id

    def is_valid_session(self, session_id: str) -> bool:
        return self._session_expiries.get(_hash_secret(session_id), 0) > time.time()

    def close_session(self, session_id: str) -> None:
        self._session_expiries.pop(_hash_secret(session_id), None)


def is_loopback(name: str) -> bool:
    try:
        return ip_address(name).is_loopback
    except ValueError:
        return name == "localhost"


def _parse_host_header(header: str) -> str | None:
    match = HOST_HEADER_PATTERN.fullmatch(header.lower())
    return match and (match["address"] or match["name"])


def _validate_host_name(text: str) -> str:
    name = _parse_host_header(text.strip())
    if not name:
        raise UserError(f"{text!r} is not a host name such as voices.example.org")
    return name


def _hash_secret(secret: str) -> bytes:
    """Return the SHA-256 of `secret`, so that comparisons do not leak its length."""
    return hashlib.sha256(secret.encode(errors="replace")).digest()
