"""The login that `keepgate login` leaves on this machine: in the system's keyring, or an owner-only file."""

import json
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from gateway.client import agent_token, home
from gateway.client.whole_files import OWNER_ONLY, replacing
from tenants.errors import Misconfigured

SERVICE = "keepgate"


@dataclass(slots=True)
class Login:
    url: str
    tenant: str | None
    refresh_token: str = field(repr=False)
    # By scope: the access token, and when it ends.
    access: dict[str, tuple[str, float]] = field(default_factory=dict, repr=False)
    # Whose it is: their name, or a random one until the gateway has told it.
    holder: str | None = None


def file() -> Path:
    return home.login_file()


def locked() -> AbstractContextManager[object]:
    """A refresh token works once, so commands that run together must take turns with it."""
    from filelock import FileLock

    file().parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    return FileLock(file().with_suffix(".lock"))


def load() -> Login | None:
    try:
        stored = json.loads(file().read_bytes())
        tokens = stored.get("tokens") or json.loads(_from_keyring())
        access = dict(tokens["access"])
        return Login(stored["url"], stored["tenant"], tokens["refresh"], access, stored.get("holder"))
    except FileNotFoundError:
        return None
    except (ValueError, KeyError, TypeError, AttributeError):
        raise Misconfigured(
            f"The login stored in {file()} cannot be read. Run `keepgate login URL`."
        ) from None


def save(login: Login) -> None:
    tokens = {"refresh": login.refresh_token, "access": login.access}
    stored: dict[str, object] = {
        "url": login.url,
        "tenant": login.tenant,
        "holder": login.holder,
        "tokens": None if _to_keyring(json.dumps(tokens)) else tokens,
    }
    if stored["tokens"] is None:
        # A keyring is too slow for a hook. This token lasts minutes, and is only an agent's.
        stored["agent"] = login.access.get(agent_token.SCOPE)
    with replacing(file(), OWNER_ONLY) as draft:
        draft.write(json.dumps(stored).encode())


def forget() -> None:
    import keyring

    # Back ends raise errors of their own, and having no entry is as good as deleting one.
    with suppress(Exception):
        keyring.delete_password(SERVICE, str(file()))
    file().unlink(missing_ok=True)


def _to_keyring(secret: str) -> bool:
    import keyring

    try:
        keyring.set_password(SERVICE, str(file()), secret)
        return keyring.get_password(SERVICE, str(file())) == secret
    except Exception:
        # There is none, it is locked, or it takes nothing this long.
        return False


def _from_keyring() -> str:
    import keyring

    try:
        return keyring.get_password(SERVICE, str(file())) or ""
    except Exception:
        raise Misconfigured(
            "The system's keyring does not give up your login. Unlock it, or log in again."
        ) from None
