import re

import pytest
from playwright.sync_api import expect

from gateway.client.mcp_clients import CLIENTS
from tests.support.console import serious_faults, spills_sideways
from tests.support.gateways import until
from tests.support.oauth import App
from tests.support.walls_pages import Browser

expect.set_options(timeout=30_000)


@pytest.mark.long
def test_a_developer_copies_a_narrowed_url_and_sees_their_reach(console, acme):
    page = console.open(acme, "dana", "/connect", permissions=["clipboard-read", "clipboard-write"])
    page.get_by_role("link", name="Cursor").click()
    page.get_by_label("Name the agent").fill("reviewer")
    page.get_by_role("group", name="Read only from").get_by_label("shared").check()
    page.get_by_label("Never stage or keep").check()
    page.get_by_role("button", name="Update the URL").click()
    expect(page.get_by_text("Narrowed")).to_be_visible()
    page.get_by_role("button", name="Copy URL").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    url = f"{acme.gateway.url}/mcp/{acme.id}?agent=reviewer&scope=shared&access=read"
    assert page.evaluate("navigator.clipboard.readText()") == url
    expect(page.get_by_role("link", name="Add to Cursor")).to_have_attribute(
        "href", CLIENTS["cursor"].link(url)
    )
    assert (serious_faults(page), spills_sideways(page)) == ([], False)

    page.get_by_role("link", name="Who sees what").click()
    expect(page.get_by_role("row", name="shared")).to_contain_text("Team backend (read, write)")
    assert (serious_faults(page), spills_sideways(page)) == ([], False)


@pytest.mark.long
def test_a_developer_makes_a_key_sees_it_once_and_revokes_it(console, acme):
    page = console.open(acme, "dana", "/connect/keys")
    page.on("dialog", lambda question: question.accept())
    page.get_by_label("Agent name").fill("devbox")
    page.get_by_label("Write dev").check()
    page.get_by_label("Write personal").check()
    page.get_by_role("button", name="Make key").click()
    secret = page.locator("#secret code").inner_text()
    assert (serious_faults(page), spills_sideways(page)) == ([], False)
    assert acme.agent(token=secret).stage_refusal(partition="shared").startswith("DENIED")
    assert acme.agent(token=secret).stage(partition="personal", store="notes")["status"] == "staged"

    page.reload()
    expect(page.locator("tbody tr")).to_have_count(1)
    assert secret not in page.content()
    page.get_by_role("button", name="Revoke devbox").click()
    expect(page.get_by_text("Revoked", exact=True)).to_be_visible()


def test_a_developer_disconnects_their_own_agent_and_nobody_elses(console, acme):
    app = App(acme, "<b>Laptop</b>")
    tokens = app.connect("dana")
    page = console.open(acme, "dana", "/connect/agents")
    page.on("dialog", lambda question: question.accept())
    expect(page.get_by_role("rowheader", name="<b>Laptop</b>")).to_be_visible()
    assert (serious_faults(page), spills_sideways(page)) == ([], False)

    address = re.search(r"/connect/agents/[^/]+/disconnect", page.content())[0]
    assert Browser(acme, "pat").post(address).status_code == 404
    assert app.knock(tokens).status_code != 401
    page.get_by_role("button", name="Disconnect <b>Laptop").click()
    expect(page.locator("#flash")).to_contain_text("<b>Laptop</b> is disconnected")
    until(lambda: app.knock(tokens).status_code == 401)


def test_every_client_has_a_block_and_no_url_is_offered_that_would_be_refused(acme):
    dana = Browser(acme, "dana")
    for name in CLIENTS:
        steps, _, rest = (
            dana.get("/connect", client=name).text.partition('class="steps"')[2].partition("</ol>")
        )
        assert f"/mcp/{acme.id}" in steps and f"/mcp/{acme.id} --client {name}" in rest
    assert dana.get("/connect", agent="$(reboot)").status_code == 400
    assert dana.post("/connect/keys/make", name="wide", read="ops", expires="1d").status_code == 403
