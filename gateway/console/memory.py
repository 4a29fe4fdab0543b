"""The Memory page: kept notes, searched or browsed by place and tag."""

from starlette.responses import Response

from gateway.console.entrance import page
from gateway.console.visit import Visit
from tenants import inputs, limits
from tenants.errors import Invalid
from tenants.notes import charter
from tenants.recall import reading, retrieve, shelves
from tenants.recall.as_of import moment_of

ROWS = 40


async def memory(visit: Visit) -> Response:
    words, place, tag = visit.param("q").strip(), visit.param("place"), visit.param("tag")
    tags = (tag,) if tag else ()
    as_of, unclear, then = visit.param("as_of").strip(), None, None
    try:
        then = await moment_of(visit.vault, visit.who, as_of)
    except Invalid as error:
        unclear = error.message
    found, listed = None, None
    if words:
        # Search knows partitions, and not their stores.
        place = place.partition("/")[0]
        asked = {"query": words, "scope": [place] if place else [], "tags": tags}
        query = inputs.parse(retrieve.Query, asked | {"k": limits.MAX_K, "budget": limits.MAX_BUDGET})
        found = await retrieve.retrieve(visit.vault, visit.who, query, then)
    else:
        cursor = visit.param("cursor")
        listed = await reading.list_notes(
            visit.vault, visit.who, place, tags=tags, cursor=cursor, then=then, count=ROWS
        )
    return await visit.render(
        "memory.html",
        shelves=await shelves.shelves(visit.vault, visit.who, then),
        offers_charter=bool(visit.who.keep) and (await charter.offer(visit.vault, visit.who)).open,
        words=words,
        place=place,
        tag=tag,
        as_of=as_of,
        looks_back=then is not None,
        unclear=unclear,
        cursor=visit.param("cursor"),
        found=found,
        listed=listed,
    )


routes = [page("/memory", memory)]
