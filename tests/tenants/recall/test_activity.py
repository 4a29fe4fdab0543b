from datetime import datetime
from zoneinfo import ZoneInfo

from tenants.events import tokens


def test_costs_add_up_by_day_team_and_agent(acme):
    acme.agent().remember("Deploy day", "We deploy on Tuesdays.")
    one = acme.agent("dana", agent="cursor").call("retrieve", query="deploy")["payload_bytes"]
    both = acme.agent("max", agent="zed").call("retrieve", query="deploy")
    acme.installation.sql(
        f"UPDATE receipts SET served_at = served_at - interval '2 days' WHERE id = '{both['rid']}'"
    )
    two = both["payload_bytes"]

    costs = acme.person("pat").get("/costs", days=3)

    by = {kind: {cost["name"]: cost["bytes"] for cost in rows} for kind, rows in costs["by"].items()}
    assert list(by["day"].values()) == [two, 0, one]
    assert by["agent"] == {"cursor": one, "zed": two}
    assert abs(by["team"]["backend"] - (one + two / 2)) <= 1 and abs(by["team"]["sre"] - two / 2) <= 1
    assert costs["total"] == {"name": "total", "receipts": 2, "bytes": one + two, "tokens": tokens(one + two)}
    assert acme.person("ana").get("/costs", days=1)["total"]["bytes"] == one


def test_an_auditor_pages_and_filters_receipts_and_sees_no_text(acme):
    dana, ana = acme.agent(agent="cursor"), acme.person("ana")
    kept = dana.remember("Quokka", "Quokkas deploy on Tuesdays.")
    rids = [dana.call("retrieve", query=query)["rid"] for query in ("quokka", "nothing", "quokka")]
    acme.person("lee").get(f"/notes/{kept}")

    first = ana.get("/receipts", limit=2, who="dana")
    second = ana.get("/receipts", limit=2, who="dana", cursor=first["next_cursor"])

    assert [receipt["id"] for receipt in first["receipts"] + second["receipts"]] == rids[::-1]
    served = ana.get("/receipts", note=kept)["receipts"]
    assert [(r["who"], r["kind"]) for r in served] == [("lee", "read"), *[("dana/cursor", "retrieve")] * 2]
    assert "quokka" not in str(served).lower()


def test_handoffs_are_listed_without_their_text(acme):
    acme.agent(agent="cursor").call("handoff", usage=80, trigger="wall", cut="The quokka is half done.")

    [record] = acme.person("pat").get("/handoffs")["handoffs"]

    assert (record["who"], record["usage"], record["trigger"]) == ("dana/cursor", 80, "wall")
    assert "quokka" not in str(record)


def test_the_ledger_filters_by_person_partition_and_time(acme):
    acme.agent("dana").stage()
    acme.agent("sam").stage(partition="ops")
    [first, second] = acme.ledger(action="note.staged")

    assert (
        acme.ledger(action="note.staged", person="Sam")
        == acme.ledger(action="note.staged", partition="ops")
        == [second]
    )
    assert acme.ledger(action="note.staged", since=second["time"]) == [second]
    assert acme.ledger(action="note.staged", until=second["time"]) == [first]
    assert acme.ledger(partition="nowhere") == []


def test_a_time_with_no_offset_is_in_the_tenants_zone(company):
    acme = company(time_zone="Asia/Tokyo")
    acme.agent().stage()
    [entry] = acme.ledger(action="note.staged")
    there = datetime.fromisoformat(entry["time"]).astimezone(ZoneInfo("Asia/Tokyo")).replace(tzinfo=None)

    assert acme.ledger(action="note.staged", since=there.isoformat()) == [entry]
    assert acme.ledger(action="note.staged", until=there.isoformat()) == []
