"""Commands for the platform team, to replace the secret key."""

import os
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import typer

from gateway.cli.asking import Sure, confirm
from gateway.cli.direct import Data, in_vault, settings_of
from gateway.cli.output import AsJson, example, group, print_json, progress, say
from gateway.plurals import count

if TYPE_CHECKING:
    from tenants.rotation.steps import Status
    from tenants.vault import Vault

Result = TypeVar("Result")

app = typer.Typer()
rotation = group(app, "rotation", "Replace the secret key.", "keepgate rotation status")


@rotation.command(epilog=example("keepgate rotation status"))
def status(data: Data = None, as_json: AsJson = False) -> None:
    """Say which keys the replicas use, and what still needs an older one. Exits 1 until nothing does."""
    from tenants.rotation import steps

    with progress("Looking", None) as done:
        found = _with_vault(data, lambda vault: steps.status(vault, done))
    if as_json:
        until = found.tokens_until.isoformat() if found.tokens_until else None
        print_json(
            asdict(found) | {"tokens_until": until, "rolled_out": found.rolled_out, "settled": found.settled}
        )
    else:
        for line in _account(found):
            say(line)
    raise typer.Exit(0 if found.settled else 1)


@rotation.command(epilog=example("keepgate rotation reseal"))
def reseal(data: Data = None, as_json: AsJson = False) -> None:
    """Move stored sign-ins to the first key, and have the older keys vouch for it on each ledger."""
    from tenants.rotation import steps

    with progress("Resealing", None) as done:
        moved = _with_vault(data, lambda vault: steps.reseal(vault, done))
    if as_json:
        print_json(asdict(moved))
    else:
        say(
            f"Moved {count(moved.sign_ins, 'sign-in')} and {count(moved.ledgers, 'ledger')} to the first "
            "key. `keepgate rotation status` says when the others can go."
        )


@rotation.command("sign-out", epilog=example("keepgate rotation sign-out --yes"))
def sign_out(sure: Sure = False, data: Data = None, as_json: AsJson = False) -> None:
    """After a leak: end every sign-in, with its tokens and cookies. Agent keys stay."""
    from tenants.rotation.sealed_rows import sign_everyone_out

    confirm("Sign everyone out, in every tenant?", sure)
    ended = _with_vault(data, sign_everyone_out)
    if as_json:
        print_json({"signed_out": ended})
    else:
        say(f"Signed {count(ended, 'person', 'people')} out.")


def _with_vault(data: Path | None, work: Callable[["Vault"], Awaitable[Result]]) -> Result:
    with settings_of(data) as settings:
        # No file is touched, so the volume need not be mounted.
        return in_vault(settings.model_copy(update={"vault_dir": Path(os.devnull)}), work)


def _account(found: "Status") -> Iterator[str]:
    older = found.keys[1:]
    yield f"Keys here: {', '.join(found.keys)}. The first seals and signs."
    for keys in found.replicas:
        yield f"Replicas run with: {', '.join(keys)}."
    if not found.replicas:
        yield "No replica is running."
    if found.unreadable_sign_ins:
        yield f"{count(found.unreadable_sign_ins, 'sign-in')} cannot be opened with any of these keys."
    if not found.rolled_out:
        yield "To do: give every replica the keys that are here. One that has just stopped shows for a while."
    if found.sign_ins or found.ledgers:
        yield (
            f"To do: run `keepgate rotation reseal`, for {count(found.sign_ins, 'sign-in')} "
            f"and {count(len(found.ledgers), 'ledger')}."
        )
    for hook in found.webhooks:
        tenant = hook.removesuffix("/@auditors")
        who, command = (
            (f"an admin of {hook}", "team") if tenant == hook else (f"an auditor of {tenant}", "ledger")
        )
        yield f"To do: {who} gives its receiver the new `keepgate {command} webhook-secret`."
    if found.tokens_until:
        yield f"To do: wait until {found.tokens_until:%Y-%m-%d %H:%M:%S} UTC, for short-lived tokens to end."
    if found.settled and older:
        yield f"Nothing needs {' or '.join(older)}. Remove an old key now, or put a new one first."
    elif found.settled:
        yield "Nothing is left to do."
