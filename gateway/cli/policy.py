"""Commands for the policy, which says whether a write is staged, held or blocked."""

import sys
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer

from gateway.cli.asking import Sure, confirm
from gateway.cli.options import Partitions
from gateway.cli.output import AsJson, example, group, moment, print_json, progress, say, table, warn
from gateway.client.api import Api
from gateway.plurals import count

app = typer.Typer()
policy = group(
    app,
    "policy",
    "Show, check, replay and set the rules that stage, hold or block a write.",
    "keepgate policy show > policy.yaml",
)

File = Annotated[Path, typer.Argument(help="A policy in YAML, or - for standard input.")]

_FATES = {"allow": "staged", "quarantine": "held", "block": "blocked"}
_ORIGINS = {"file": "the configuration file", "admin": "an admin", "default": "the default"}
_PAGE = 2000


@policy.command(epilog=example("keepgate policy show > policy.yaml", "keepgate policy show --version 3"))
def show(
    version: Annotated[int | None, typer.Option(min=0, help="An earlier version. 0 is the default.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print the policy in force."""
    found = Api.from_environment().get("/policy", version=version)
    if as_json:
        return print_json(found)
    say(found["text"].removesuffix("\n"))
    state = "in force" if found["in_force"] else "no longer in force"
    return warn(f"Version {found['version']}, from {_ORIGINS[found['origin']]}, is {state}.")


@policy.command(epilog=example("keepgate policy versions"))
def versions(as_json: AsJson = False) -> None:
    """List every version of the policy, newest first."""
    found = Api.from_environment().get("/policy/versions")
    if as_json:
        return print_json(found)
    rows = (
        [
            v["version"],
            moment(v["set_at"]) if v["set_at"] else "-",
            v["set_by"] or "-",
            v["origin"],
            v["rules"],
        ]
        for v in found
    )
    return table(["VERSION", "SET AT", "SET BY", "FROM", "RULES"], rows)


@policy.command(epilog=example("keepgate policy check policy.yaml"))
def check(
    file: File,
    offline: Annotated[
        bool, typer.Option("--offline", help="Ask no gateway whether its partitions and teams exist.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Validate a draft, and warn of what is probably not meant."""
    from tenants.firewall import policy_advice, policy_file

    text = _read(file)
    if offline:
        parsed = policy_file.parse(text)
        found = {
            "rules": [rule.name for rule in parsed.rules],
            "warnings": policy_advice.warnings(parsed, {}),
        }
    else:
        found = Api.from_environment().post("/policy/check", {"text": text}, repeatable=True)
    if as_json:
        return print_json(found)
    _print_warnings(found)
    return say(f"Valid: {count(len(found['rules']), 'rule')}.")


@policy.command(epilog=example("keepgate policy replay policy.yaml --partition dev --last 500"))
def replay(
    file: File,
    partitions: Partitions = None,
    last: Annotated[int | None, typer.Option(min=1, help="Only so many newest writes. Default: all.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show what a draft would have made of past writes that you can read. Nothing is saved."""
    found = _replayed(Api.from_environment(), _read(file), partitions or [], last)
    if as_json:
        return print_json(found)
    if not found["partitions"]:
        return warn("You read no partition, so there is nothing to replay. The admin role reads no notes.")
    table(
        ["RULE", "ACTION", "WRITES"], ([r["rule"], r["action"], f"{r['writes']:,}"] for r in found["rules"])
    )
    if found["changes"]:
        say()
        table(["ID", "PLACE", "WAS", "WOULD BE", "BY RULE", "TITLE"], map(_change, found["changes"]))
    return say(
        f"\n{len(found['changes']):,} of {count(found['writes'], 'write')} in "
        f"{', '.join(found['partitions'])} would go differently."
    )


def _replayed(api: Api, text: str, partitions: list[str], last: int | None) -> dict[str, Any]:
    rules, changes, cursor = Counter[tuple[str, str]](), [], None
    with progress("Replaying", last) as done:
        while True:
            limit = min(_PAGE, last - rules.total()) if last else _PAGE
            asked = {"text": text, "partitions": partitions, "cursor": cursor, "limit": limit}
            page = api.post("/policy/replay", asked, repeatable=True)
            rules.update({(each["rule"], each["action"]): each["writes"] for each in page["rules"]})
            changes += page["changes"]
            done(rules.total())
            if not (cursor := page["next_cursor"]) or rules.total() == last:
                break
    tallies = [{"rule": rule, "action": action, "writes": writes} for (rule, action), writes in rules.items()]
    return {"partitions": page["partitions"], "writes": rules.total(), "rules": tallies, "changes": changes}


def _change(note: dict[str, Any]) -> list[str]:
    fates = [_FATES[note[when]["action"]] for when in ("was", "would_be")]
    return [
        note["id"],
        f"{note['partition']}/{note['store']}",
        *fates,
        note["would_be"]["rule"],
        note["title"],
    ]


@policy.command("set", epilog=example("keepgate policy set policy.yaml"))
def set_policy(
    file: File,
    after: Annotated[
        int | None, typer.Option(min=0, metavar="VERSION", help="Refuse if another version is in force.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Put a policy in force. The version before it stays on record."""
    _save(_read(file), after, as_json)


@policy.command(epilog=example("keepgate policy reset"))
def reset(sure: Sure = False, as_json: AsJson = False) -> None:
    """Put the default policy in force again."""
    from tenants.firewall.policy_file import DEFAULT_TEXT

    confirm("Replace the policy with the default?", sure)
    _save(DEFAULT_TEXT, None, as_json)


def _save(text: str, after: int | None, as_json: bool) -> None:
    saved = Api.from_environment().call("PUT", "/policy", {"text": text, "after": after})
    if as_json:
        return print_json(saved)
    _print_warnings(saved)
    if not saved["saved"]:
        return say(f"Nothing changed: that is version {saved['version']}, which is in force.")
    return say(f"Saved as version {saved['version']}. It holds on every connection within 5 seconds.")


def _print_warnings(found: dict[str, Any]) -> None:
    for warning in found["warnings"]:
        warn(f"Warning: {warning}")


def _read(file: Path) -> str:
    from tenants.firewall import policy_file

    if str(file) == "-":
        return policy_file.checked(sys.stdin.buffer.read(policy_file.MAX_SAVED_BYTES + 1))
    return policy_file.read_policy(file)
