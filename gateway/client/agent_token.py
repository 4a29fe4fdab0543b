"""An agent's token, for hooks, bridges and adapters. It imports little: a hook runs before each prompt."""

import hashlib
import json
import re
import sys
import time
from contextlib import suppress
from typing import Any, NamedTuple

from gateway.client import home
from gateway.client.environment import from_environment
from tenants.errors import KeepgateError, Misconfigured, Unauthenticated, Unavailable

# The scope of a token that acts as its person's agent.
SCOPE = "memory"
RENEWAL_SECONDS = 60.0

# URLs that every parser reads alike. The rest are left to the HTTP library, which is slow to import.
_PLAIN = re.compile(
    r"(https://[a-z][a-z0-9.-]*|http://(?:127\.0\.0\.1|localhost))(?::(?!80\b|443\b)([1-9][0-9]{0,4}))?"
    r"(?:/mcp(?:/([a-z0-9_-]+))?)?/?"
)


class Access(NamedTuple):
    # The gateway's own URL, with no `/mcp`.
    url: str
    # None leaves it to the gateway, for a caller with one tenant.
    tenant: str | None
    token: str
    stored: bool

    @property
    def headers(self) -> dict[str, str]:
        """The second has the gateway refuse a person's token that was put in KEEPGATE_TOKEN."""
        return {"Authorization": f"Bearer {self.token}", "Keepgate-Acts-As": "agent"}

    def __repr__(self) -> str:
        return f"Access({self.url!r}, {self.tenant!r})"


def access(url: str | None = None, *, wait: float = RENEWAL_SECONDS, refused: str | None = None) -> Access:
    """Ask before each call, since tokens expire. After a 401, name the token as `refused` to get another.

    `url` is the gateway that the caller expects. It may come from a repository that a stranger wrote, so it
    never moves a token to another gateway.
    """
    address, tenant = destination(url)
    if token := from_environment("KEEPGATE_TOKEN"):
        if not re.fullmatch(r"[!-~]+", token):
            raise Misconfigured("KEEPGATE_TOKEN must be the token alone, on one line.")
        return Access(address, tenant, token, stored=False)

    token, ends = _agents(_login(address))
    if not token or ends < time.time() or token == refused:
        _renew(address, token, wait)
        token, _ = _agents(_login(address))
    return Access(address, tenant, token, stored=True)


def destination(url: str | None = None) -> tuple[str, str | None]:
    """The gateway and tenant that `access` would name. It renews nothing, so it works offline."""
    set_url, token, set_tenant = (from_environment(f"KEEPGATE_{name}") for name in ("URL", "TOKEN", "TENANT"))
    wanted, named = _split(url) if url else (None, None)
    address, also_named = _split(set_url) if set_url else (None, None)
    tenant = named or set_tenant or (also_named if wanted in (None, address) else None)
    if tenant and not re.fullmatch(r"[a-z0-9_-]{1,63}", tenant):
        raise Misconfigured(
            "A tenant's id is lower-case letters, digits, `-` and `_`. Check the one you named."
        )
    if token:
        if address is None or wanted not in (None, address):
            raise Misconfigured("Set KEEPGATE_URL to the gateway that KEEPGATE_TOKEN is for.")
        return address, tenant
    login = _login(wanted or address)
    return login["url"], tenant or login.get("tenant")


def holder(url: str | None = None) -> str | None:
    """A name for whoever `access` would act for, which outlasts a token's renewal. It proves nothing."""
    if not (token := from_environment("KEEPGATE_TOKEN")):
        return _login(destination(url)[0]).get("holder")
    if token.count(".") == 2:
        from joserfc import jws

        # joserfc lets built-in errors through when a token has the wrong shape.
        with suppress(Exception):
            claims = json.loads(jws.extract_compact(token.encode()).payload)
            return f"{claims['iss']} {claims['sub']}"
    return hashlib.sha256(token.encode()).hexdigest()


def _split(url: str) -> tuple[str, str | None]:
    if (found := _PLAIN.fullmatch(url)) and int(found[2] or 0) < 65_536:
        return f"{found[1]}:{found[2]}" if found[2] else found[1], found[3]
    from gateway.client.api import split_address

    return split_address(url)


def _login(wanted: str | None) -> dict[str, Any]:
    """The file is replaced whole, so it is read without the lock."""
    try:
        login: dict[str, Any] = json.loads(home.login_file().read_bytes())
        _agents(login)
        if wanted in (None, login["url"]):
            return login
    except FileNotFoundError:
        pass
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        raise Misconfigured(
            f"The login stored in {home.login_file()} cannot be read. Run `keepgate login URL`."
        ) from None
    raise Unauthenticated(f"Run `keepgate login {wanted or 'URL'}`, or set KEEPGATE_URL and KEEPGATE_TOKEN.")


def _agents(login: dict[str, Any]) -> tuple[str, float]:
    in_file = login["tokens"]["access"].get(SCOPE) if login.get("tokens") else login.get("agent")
    token, ends = in_file or ("", 0)
    return token, float(ends)


def _renew(url: str, spent: str, wait: float) -> None:
    """In a process of its own, which outlives a caller that gives up or is killed.

    A refresh token works once. If its successor were lost on the way, the next use would end the login.
    """
    import subprocess
    import threading

    process = subprocess.Popen(
        # -P, since the working folder may hold a stranger's `gateway` package.
        [sys.executable, "-P", "-m", __name__, url],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        creationflags=getattr(subprocess, "DETACHED_PROCESS", 0),
    )
    said: list[bytes] = []
    waiting = threading.Thread(
        target=lambda: said.append(process.communicate(spent.encode())[0]), daemon=True
    )
    waiting.start()
    waiting.join(wait)
    if not said:
        raise Unavailable(f"{url} is slow to renew your login. Try again shortly.")
    if process.returncode:
        code, _, message = said[0].decode(errors="replace").partition(" ")
        kind = {each.code: each for each in (Unauthenticated, Misconfigured)}.get(code, Unavailable)
        raise kind(message or "Your login could not be renewed. Run `keepgate doctor`.")


if __name__ == "__main__":
    from gateway.client.credentials import token_for

    try:
        token_for(sys.argv[1], SCOPE, spent=sys.stdin.read())
    except KeepgateError as error:
        sys.stdout.buffer.write(f"{error.code} {error.message}".encode())
        sys.exit(1)
