from starlette.responses import Response

from gateway.serving.guard import BODY, Guard
from tests.support.gateways import run


def test_an_open_connection_does_not_keep_its_last_body():
    scope, seen = {"type": "http", "path": "/mcp", "headers": []}, []

    async def app(scope, receive, send):
        seen.append(scope[BODY])
        await Response()(scope, receive, send)

    async def receive():
        return {"type": "http.request", "body": b"a long note"}

    async def send(_):
        pass

    run(Guard(app, (), loopback_only=False)(scope, receive, send))
    assert seen == [b"a long note"] and BODY not in scope
