"""Commands that sign in to a gateway, sign out, and say who is signed in."""

import os
import secrets
import sys
import threading
import webbrowser
from contextlib import suppress
from dataclasses import replace
from typing import Annotated

import typer

from gateway.cli.output import AsJson, example, one_line, print_json, say, warn
from gateway.client import credentials, stored_login
from gateway.client.api import Api, split_address
from gateway.client.environment import from_environment
from gateway.client.stored_login import Login
from tenants.errors import Invalid, KeepgateError, Misconfigured

app = typer.Typer()


@app.command(epilog=example("keepgate login https://keepgate.example.com", "keepgate login --device"))
def login(
    url: Annotated[
        str | None, typer.Argument(help="The gateway. Default: KEEPGATE_URL, or the last one.")
    ] = None,
    device: Annotated[
        bool, typer.Option("--device", help="Sign in with a browser on another machine.")
    ] = False,
    tenant: Annotated[str | None, typer.Option(help="Which tenant, if you are in several.")] = None,
) -> None:
    """Sign in, and store the login for later commands."""
    from gateway.client.sign_in import authority

    earlier = _earlier()
    if not (given := url or from_environment("KEEPGATE_URL") or (earlier.url if earlier else None)):
        raise Invalid("Name the gateway, as in `keepgate login https://keepgate.example.com`.")
    address, named = split_address(given, "The gateway's address")
    with authority(address) as server:
        tokens = server.by_device(_show_code) if device or not _has_browser() else server.by_browser(_visit)
    kept_tenant = earlier.tenant if earlier and earlier.url == address else None
    fresh = Login(
        address, tenant or named or kept_tenant, tokens["refresh_token"], holder=secrets.token_hex(8)
    )
    with stored_login.locked():
        credentials.take(fresh, credentials.PERSON, tokens)
    if earlier:
        with suppress(KeepgateError), authority(earlier.url) as server:
            server.revoke(earlier.refresh_token)
    api = Api(address, tokens["access_token"], fresh.tenant)
    person = api.get("/status")["person"]
    with stored_login.locked():
        # Read again, since a hook may have renewed it meanwhile.
        if (stored := stored_login.load()) and stored.holder == fresh.holder:
            stored_login.save(replace(stored, holder=person))
    say(one_line(f"Signed in to {address} as {person}, in tenant {api.tenant}."))
    if from_environment("KEEPGATE_TOKEN"):
        warn("KEEPGATE_TOKEN is set, and commands will use it until you unset it.")


@app.command(epilog=example("keepgate logout"))
def logout() -> None:
    """End the stored login, here and at its gateway."""
    from gateway.client.sign_in import authority

    with stored_login.locked():
        earlier = _earlier()
        stored_login.forget()
    if earlier is None:
        return say("You were not signed in.")
    try:
        with authority(earlier.url) as server:
            server.revoke(earlier.refresh_token)
    except KeepgateError as error:
        raise type(error)(
            f"The login is gone from this machine. End it on the console's Connect page too: {error}"
        ) from None
    return say(f"Signed out of {earlier.url}.")


@app.command(epilog=example("keepgate whoami"))
def whoami(as_json: AsJson = False) -> None:
    """Show who the gateway takes you for, and what you can reach."""
    api = Api.from_environment()
    status = api.get("/status")
    teams = [each for each in status["partitions"] if each["name"] in status["scope"]]
    facts = {
        "gateway": api.url,
        **{name: status[name] for name in ("tenant", "person", "agent", "teams")},
        "read": status["scope"],
        **{right: [p["name"] for p in teams if p[right]] for right in ("write", "keep")},
        "credential": "stored login" if api.stored else "KEEPGATE_TOKEN",
    }
    if as_json:
        return print_json(facts)
    for name, value in facts.items():
        if value:
            say(f"{name + ':':<12}{one_line(', '.join(value) if isinstance(value, list) else value)}")
    return None


def _earlier() -> Login | None:
    """One that cannot be read is about to be replaced or removed."""
    try:
        return stored_login.load()
    except Misconfigured:
        return None


def _has_browser() -> bool:
    desktop = sys.platform in ("darwin", "win32") or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))
    return bool(os.environ.get("BROWSER")) or (desktop and "SSH_CONNECTION" not in os.environ)


def _visit(address: str) -> None:
    warn(f"Sign in with your browser. If none opens, go to:\n{address}")
    # Some browsers do not return until they are closed.
    threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()


def _show_code(address: str, code: str) -> None:
    warn(f"In any browser, go to {address} and type the code {code}")
