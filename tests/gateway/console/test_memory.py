"""A reader's job, and a keeper's tidying, in Chromium."""

from playwright.sync_api import expect

from gateway.console.memory import ROWS
from tests.support.clients import note
from tests.support.companies import WALLS
from tests.support.console import serious_faults, spills_sideways
from tests.support.signins import signed_in

WITH_READERS = WALLS["teams"] | {"support": {"groups": ["support"], "read": ["dev"]}}


def titles(page):
    return page.locator(".entries .title")


def test_a_reader_searches_browses_and_sees_who_kept_a_note(company, console):
    acme = company(teams=WITH_READERS)
    lee = acme.agent("lee")
    old = lee.remember("Retry policy", "We retry three times.")
    acme.person("dana").yes(
        lee.stage("Retry policy", "We retry five times.", supersedes=[old], tags=["http"])["staged"]
    )
    lee.remember("Postgres it is", "One database for all.", store="decisions")
    lee.stage("Retry for ever", "Nobody has kept this.")

    page = console.open(acme, "rae", groups=["support"])
    expect(page.get_by_role("navigation", name="Sections").get_by_role("link")).to_have_text(
        ["Memory", "Trust", "Connect"]
    )
    expect(titles(page)).to_have_text(["Postgres it is", "Retry policy"])
    expect(page.get_by_role("checkbox")).to_have_count(0)
    page.get_by_role("link", name="decisions").click()
    expect(titles(page)).to_have_text(["Postgres it is"])
    page.get_by_role("link", name="Everything").click()
    page.get_by_role("link", name="#http").click()
    expect(titles(page)).to_have_text(["Retry policy"])

    page.goto("memory")
    page.keyboard.press("/")
    page.keyboard.type("retries")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    expect(titles(page)).to_have_text(["Retry policy"])
    assert not serious_faults(page) and not spills_sideways(page)
    page.keyboard.press("j")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    expect(page.locator(".timeline").first).to_contain_text("Kept by dana")
    expect(page.locator("main").get_by_role("button")).to_have_count(0)
    assert not serious_faults(page) and not spills_sideways(page)
    page.locator(".timeline").get_by_role("link").click()
    expect(page.locator("article")).to_contain_text("Replaced just now")
    expect(page.locator(".prose")).to_have_text("We retry three times.")


def test_a_keeper_pages_through_memory_and_moves_many_notes(acme, console):
    items = [
        {"path": f"{n}.md", "note": note(f"Note {n}"), "provenance": {"source": "a test"}}
        for n in range(ROWS + 2)
    ]
    acme.person("dana").post("/imports", partition="dev", store="knowledge", keep=True, items=items)
    page = console.open(acme, "dana", "/memory")
    page.get_by_role("link", name="Older notes").click()
    expect(titles(page)).to_have_text(["Note 1", "Note 0"])
    for box in page.get_by_role("checkbox").all():
        box.check()
    page.get_by_label("Move to").select_option("dev/decisions")
    page.get_by_role("button", name="Move selected").click()
    expect(page.locator("#flash")).to_have_text("Moved 2 notes to dev/decisions.")
    page.get_by_role("link", name="decisions").click()
    expect(titles(page)).to_have_text(["Note 1", "Note 0"])
    expect(page.locator("#flash")).to_be_empty()


def test_a_walled_note_answers_as_a_missing_one_on_every_page(acme, console):
    staged = acme.agent("sam").stage("Failover steps", partition="ops")["staged"]
    acme.person("kim").yes(staged)
    for user in ("dana", "pat"):
        page = console.open(acme, user, "/memory?q=failover")
        expect(titles(page)).to_have_count(0)
        for path in (
            "notes/{}",
            "notes/{}/edit",
            "review?note={}",
            "review/pane/{}",
            "review/together?note={}",
        ):
            walled, missing = (page.request.get(path.format(handle)) for handle in (staged[-8:], "0" * 8))
            assert walled.status == 404 and walled.text() == missing.text()


def test_a_reader_looks_at_memory_as_it_was(acme, console):
    dana = acme.agent()
    old = dana.remember("Retry three times", "We retry three times.")
    then = str(acme.ledger()[-1]["seq"])
    dana.remember("Retry five times", "We retry five times.", supersedes=old)

    page = console.open(acme, "dana")
    page.goto("memory")
    for as_of, shown in (("soon", "Retry five times"), (then, "Retry three times")):
        page.get_by_label("As of").fill(as_of)
        page.get_by_role("button", name="Search").click()
        expect(page.locator("main")).to_contain_text("as of" if as_of == then else "not one clear time")
        expect(titles(page)).to_have_text([shown])
    page.get_by_label("Search Memory").fill("retry")
    page.get_by_role("button", name="Search").click()
    expect(page.locator(".results h2")).to_contain_text("1 match")
    expect(page.locator(".entries")).to_contain_text("Since superseded")
    assert not serious_faults(page) and not spills_sideways(page)
    page.get_by_role("link", name="Back to now").click()
    expect(titles(page)).to_have_text(["Retry five times"])


def test_a_note_that_is_opened_leaves_a_receipt(acme):
    kept = acme.agent("lee").remember()[-8:]
    assert signed_in(acme, "dana").get(f"/t/{acme.id}/notes/{kept}").status_code == 200
    (receipt,) = acme.person("ana").get("/receipts")["receipts"]
    assert (receipt["who"], receipt["kind"], receipt["handles"]) == ("dana", "read", [kept])
