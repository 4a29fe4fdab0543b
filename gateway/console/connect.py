"""The Connect pages: the URL and each client's block, a person's own reach, and their connected agents."""

from urllib.parse import urlencode

from starlette.requests import HTTPConnection
from starlette.responses import Response

from gateway.auth.connection import connection_of
from gateway.client.mcp_clients import CLIENTS
from gateway.client.narrowing import OPTIONS
from gateway.console.entrance import action, page
from gateway.console.visit import Visit
from tenants.directory import reach
from tenants.signins import connected


async def set_up(visit: Visit) -> Response:
    given = {name: [value.strip() for value in visit.params(name) if value.strip()] for name in OPTIONS}
    options = {name: values for name, values in given.items() if values}
    query = urlencode({name: ",".join(values) for name, values in options.items()}, safe=",/")
    # The endpoint's own reading, so that the page offers no URL that the endpoint would refuse.
    connection_of(HTTPConnection({"type": "http", "headers": [], "query_string": query.encode()}))
    address = f"{visit.runtime.public_url}/mcp/{visit.who.tenant.id}" + (f"?{query}" if query else "")
    return await visit.render(
        "connect.html",
        address=address,
        options=options,
        clients=CLIENTS.values(),
        client=CLIENTS.get(visit.param("client")) or next(iter(CLIENTS.values())),
    )


async def own_reach(visit: Visit) -> Response:
    return await visit.render("connect_reach.html", reach=await reach.reach(visit.vault, visit.who))


async def agents(visit: Visit) -> Response:
    found = await connected.connected_agents(visit.vault, visit.who)
    return await visit.render("connect_agents.html", agents=found)


async def disconnect(visit: Visit) -> Response:
    agent = await connected.disconnect(visit.vault, visit.who, visit.param("grant"))
    return visit.redirect(visit.at("/connect/agents"), f"{agent.client_name} is disconnected.")


routes = [
    page("/connect", set_up),
    page("/connect/reach", own_reach),
    page("/connect/agents", agents),
    action("/connect/agents/{grant}/disconnect", disconnect),
]
