"""Commands about trust: scorecards, reports, grants, freezes and gates."""

import secrets
from typing import Annotated, Any

import typer

from gateway.cli.asking import Sure, confirm
from gateway.cli.options import Limit
from gateway.cli.output import AsJson, example, group, moment, one_line, print_json, say, table
from gateway.client.api import Api, segment
from tenants import limits
from tenants.autonomy import ActionClass, spelled

# 1 is any failure to get an answer, and 2 a mistake in the command line.
DOES_NOT_PASS = 3

app = typer.Typer()
trust = group(
    app,
    "trust",
    "See what each seat has earned, report what it did, and ask a gate.",
    "keepgate trust show dana/claude-code",
)

_SEAT = "Such as dana/claude-code or key:ci."
Seat = Annotated[str, typer.Argument(metavar="SEAT", help=_SEAT)]
OwnOrSeat = Annotated[str | None, typer.Argument(metavar="SEAT", help=f"{_SEAT} An agent's own by default.")]
Class = Annotated[str, typer.Argument(metavar="CLASS", help=f"One of {', '.join(ActionClass)}.")]
Reason = Annotated[str | None, typer.Option(help="Why, for the seat's history.")]


@trust.command("ls", epilog=example("keepgate trust ls --search dana"))
def list_seats(
    search: Annotated[str, typer.Option(help="Part of a seat's name.")] = "", as_json: AsJson = False
) -> None:
    """List the seats that have a record, with their level and score in each class."""
    found = Api.from_environment().items("/trust/seats", "seats", search=search)
    if as_json:
        return print_json(found)
    if not found:
        return say("No seat has a record yet." if not search else "No seat with a record has that name.")
    rows = ([card["seat"], *(_brief(card["classes"][name]) for name in ActionClass)] for card in found)
    return table(["SEAT", *(name.upper() for name in ActionClass)], rows)


def _brief(standing: dict[str, Any]) -> str:
    if standing["frozen"]:
        return "L0 frozen"
    return f"L{standing['level']}" + (f" ({standing['score']:g})" if standing["score"] else "")


@trust.command(epilog=example("keepgate trust show dana/claude-code"))
def show(seat: OwnOrSeat = None, as_json: AsJson = False) -> None:
    """Show one seat's scorecard."""
    card = Api.from_environment().get("/trust/scorecard", seat=seat)
    if as_json:
        return print_json(card)
    say(one_line(card["seat"]))
    rows = (
        [name, _level(s), f"L{s['earned']}", _granted(s), _score(s)] for name, s in card["classes"].items()
    )
    table(["CLASS", "LEVEL", "EARNED", "GRANTED", "SCORE"], rows)
    return None if card["whole"] else say("`stage` counts only the partitions that you read.")


def _level(standing: dict[str, Any]) -> str:
    return "L0 (frozen)" if standing["frozen"] else spelled(standing["level"])


def _granted(standing: dict[str, Any]) -> str:
    until = standing["granted_until"]
    return f"L{standing['granted']}" + (f" until {moment(until)}" if until else "")


def _score(standing: dict[str, Any]) -> str:
    waiting = standing["unconfirmed"]
    return f"{standing['score']:g}" + (f", and {waiting:g} from unconfirmed chat yeses" if waiting else "")


@trust.command(epilog=example("keepgate trust history dana/claude-code --limit 20"))
def history(seat: OwnOrSeat = None, limit: Limit = limits.PAGE, as_json: AsJson = False) -> None:
    """List what has moved a seat's trust, newest first."""
    found = Api.from_environment().items("/trust/events", "events", limit, seat=seat)
    if as_json:
        return print_json(found)
    rows = (
        [
            moment(e["time"]),
            e["class"],
            e["event"],
            f"{e['weight']:+g}" if e["weight"] else "-",
            e["by"] or "-",
            "; ".join(_about(e)),
        ]
        for e in found
    )
    return table(["TIME", "CLASS", "EVENT", "WEIGHT", "BY", "ABOUT"], rows)


def _about(event: dict[str, Any]) -> list[str]:
    parts = [" in ".join(filter(None, (event["note"], event["partition"])))]
    if event["event"] == "violation":
        parts.append(event["seat"])
    elif event["event"] == "granted":
        given = {"granted": event["level"], "granted_until": event["until"]}
        parts.append("the default" if event["level"] is None else _granted(given))
    return [part for part in (*parts, event["reason"]) if part]


@trust.command(
    epilog=example(
        "keepgate trust report dana/claude-code merge-code success --id pr-412",
        'keepgate trust report dana/claude-code stage violation --reason "Staged a customer list"',
    )
)
def report(
    seat: Seat,
    action_class: Class,
    event: Annotated[str, typer.Argument(help="success, halt, failure, surprise or violation.")],
    reason: Reason = None,
    report_id: Annotated[
        str | None, typer.Option("--id", help="Your name for what happened. Sent again, it counts once.")
    ] = None,
    sure: Sure = False,
    as_json: AsJson = False,
) -> None:
    """Report what a seat did. A violation wipes its score and freezes the class."""
    if event.strip().lower() == "violation":
        confirm(
            f"Wipe the {one_line(action_class)} score of {one_line(seat)}, "
            "and freeze that class for every agent of its person or workload?",
            sure,
        )
    given = {"seat": seat, "class": action_class, "event": event, "reason": reason}
    card = Api.from_environment().post(
        "/trust/events", given | {"id": report_id or secrets.token_hex(16)}, repeatable=True
    )
    if as_json:
        return print_json(card)
    return say(f"{'Reported' if card['new'] else 'Already reported'}. {_now(card, action_class)}")


def _now(card: dict[str, Any], action_class: str) -> str:
    name = action_class.strip().lower()
    standing = card["classes"][name]
    return (
        f"{one_line(card['seat'])} has {name} at {_level(standing)}: score {standing['score']:g}, "
        f"earned L{standing['earned']}, granted {_granted(standing)}."
    )


@trust.command(epilog=example('keepgate trust reinstate dana stage --reason "Its prompt is fixed"'))
def reinstate(
    who: Annotated[str, typer.Argument(help="A person or workload, or any seat of theirs.")],
    action_class: Class,
    reason: Reason = None,
    as_json: AsJson = False,
) -> None:
    """End a freeze, for every seat of that person or workload."""
    given = {"who": who, "class": action_class, "reason": reason}
    done = Api.from_environment().post("/trust/reinstatements", given, repeatable=True)
    if as_json:
        return print_json(done)
    state = "is no longer" if done["changed"] else "was not"
    rest = f" Still frozen: {', '.join(done['still_frozen'])}." if done["still_frozen"] else ""
    return say(f"{one_line(action_class)} {state} frozen for {one_line(done['who'])}.{rest}")


@trust.command(epilog=example("keepgate trust gates"))
def gates(as_json: AsJson = False) -> None:
    """List the gates, and what each needs."""
    found = Api.from_environment().get("/gates")
    if as_json:
        return print_json(found)
    return table(["GATE", "CLASS", "NEEDS"], ([g["gate"], g["class"], spelled(g["level"])] for g in found))


@trust.command(epilog=example("keepgate trust gate auto-merge dana/claude-code"))
def gate(
    name: Annotated[str, typer.Argument(metavar="GATE")], seat: OwnOrSeat = None, as_json: AsJson = False
) -> None:
    """Ask whether a seat passes a gate. Exits 0 if it does, 3 if it does not, and 1 with no answer."""
    answer = Api.from_environment().get(f"/gates/{segment(name)}", seat=seat)
    if as_json:
        print_json(answer)
    else:
        verb = "passes" if answer["passes"] else "does not pass"
        say(one_line(f"{answer['seat']} {verb} {answer['gate']}: {answer['why']}."))
    raise typer.Exit(0 if answer["passes"] else DOES_NOT_PASS)


@app.command(
    epilog=example(
        "keepgate grant dana/claude-code merge-code 2 --expires 30d",
        "keepgate grant dana/claude-code merge-code default",
    )
)
def grant(
    seat: Seat,
    action_class: Class,
    level: Annotated[str, typer.Argument(help="0 to 3, or `default` to withdraw the last grant.")],
    expires: Annotated[str | None, typer.Option(help="How long it lasts, such as 30d.")] = None,
    reason: Reason = None,
    as_json: AsJson = False,
) -> None:
    """Set the highest level that a seat may reach in a class. It must still earn it."""
    given = {"seat": seat, "class": action_class, "level": level, "expires": expires, "reason": reason}
    card = Api.from_environment().post("/trust/grants", given)
    return print_json(card) if as_json else say(f"Granted. {_now(card, action_class)}")
