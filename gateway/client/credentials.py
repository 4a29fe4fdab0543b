"""Which token a command calls with."""

import sys
import time
from typing import Any

from gateway.client import agent_token, stored_login
from gateway.client.stored_login import Login
from tenants.errors import Unauthenticated

# The scope of a person's own token, and of one that acts as their agent.
PERSON, AGENT = "review", agent_token.SCOPE
_MARGIN_SECONDS = 30


def at_real_terminal() -> bool:
    """Output may be piped, as into `jq`. A program that runs us has given us neither of these two."""
    return sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()


def stored_token(url: str) -> str:
    """Away from a terminal it is an agent's token, so that the gateway itself refuses every decision."""
    return token_for(url, PERSON if at_real_terminal() else AGENT)


def token_for(url: str, scope: str, spent: str | None = None) -> str:
    """A `spent` token is replaced, unless another process has already done that."""
    with stored_login.locked():
        login = stored_login.load()
        if login is None or login.url != url:
            raise Unauthenticated(f"You are no longer signed in to {url}. Run `keepgate login`.")
        token, ends = login.access.get(scope, ("", 0))
        if ends < time.time() or token == spent:
            from gateway.client.sign_in import authority

            with authority(url) as server:
                take(login, scope, server.refresh(login.refresh_token, scope))
        return login.access[scope][0]


def take(login: Login, scope: str, tokens: dict[str, Any]) -> None:
    login.refresh_token = tokens["refresh_token"]
    login.access[scope] = (tokens["access_token"], time.time() + tokens["expires_in"] - _MARGIN_SECONDS)
    stored_login.save(login)
