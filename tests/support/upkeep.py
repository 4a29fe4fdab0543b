"""Notes that need upkeep, and running a report or a dream to its end."""

import json
import time

BACKUPS = (
    "The billing database is backed up every night to the bucket in the second region. "
    "A restore is tried on the first Monday of each month, and its result goes to the operations channel."
)
BACKUPS_AGAIN = BACKUPS.replace("every night", "each night") + " Snapshots are encrypted with the team's key."
RETRIES = (
    "The ferry client waits 30 seconds for an answer from the harbour service, and then tries again "
    "with a longer pause until the booking has been confirmed or refused."
)
UNRELATED = "Lunch is ordered from the bakery across the street, and whoever orders it collects it too."


def twins(agent, **fields):
    """Two kept notes that say nearly the same, the older first."""
    return [agent.remember(*text, **fields) for text in (("Backups", BACKUPS), ("Backups", BACKUPS_AGAIN))]


def handles(ids):
    return [each[-8:] for each in ids]


def age(company, ids, days):
    """As if they had been kept, or had begun to wait, that long ago."""
    span = f"interval '{days} days'"
    back = f"kept_at = kept_at - {span}, written_at = written_at - {span} * (kept_at IS NULL)::int"
    company.installation.sql(
        f"WITH aged AS (UPDATE notes SET {back} WHERE tenant_id = '{company.id}'"
        f" AND handle = ANY(ARRAY{handles(ids)}) RETURNING tenant_id, handle)"
        " INSERT INTO file_marks (tenant_id, handle, marked_at) SELECT *, now() FROM aged"
    )


def report(person, **asked):
    return _ended(person, "/reports", "report", asked)


def dream(person, **asked):
    return _ended(person, "/dreams", "run", asked)


def named(found, rule):
    return {each.get("note") or each["store"] for each in found["findings"] if each["rule"] == rule}


def counted(found):
    return {part["rule"]: part["found"] for part in found["parts"] if part["found"]}


def keep_all(keeper, run):
    for proposal in run["proposals"]:
        keeper.yes(proposal["note"])


def merge_of(sources, **fields):
    said = {"kind": "merge", "why": "They agree.", "title": "Merged", "body": "What both of them say."}
    return {**said, "sources": handles(sources), **fields}


def answer(*proposals):
    return json.dumps({"proposals": proposals})


def _ended(person, path, key, asked):
    found = person.post(path, **asked)
    while found["state"] == "running":
        time.sleep(0.2)
        found = person.get(f"{path}/{found[key]}")
    assert found["state"] == "done", found["notices"]
    return found
