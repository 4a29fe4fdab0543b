"""Rendering a page, with the headers that keep a browser from running or fetching anything foreign."""

from importlib.resources import files
from pathlib import Path
from urllib.parse import urlencode, urlsplit

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from starlette.responses import HTMLResponse
from starlette.routing import Route

from gateway.pages import assets, wording
from gateway.plurals import count

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; frame-ancestors 'none'"
)
HEADERS = {
    "Cache-Control": "no-store",
    # Under `no-referrer` a browser sends `Origin: null` with our own forms, and those would be refused.
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


class Pages:
    """The shared templates and files, with those in the `templates` and `static` folders of `packages`."""

    def __init__(self, public_url: str, *packages: str) -> None:
        self._prefix = urlsplit(public_url).path.rstrip("/")
        folders = [Path(str(files(package))) for package in (*packages, "gateway.pages")]
        self._assets = assets.load(folder / "static" for folder in folders)
        self.environment = Environment(
            loader=FileSystemLoader([folder / "templates" for folder in folders]),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        self.environment.globals.update(url=self.url, static=self.static, public_url=public_url)
        self.environment.filters.update(number=wording.number, count=count, visible=wording.visible)

    def url(self, path: str, /, **query: object) -> str:
        """A link to one of the gateway's own paths. Options that are None or empty are left out."""
        given = {name: value for name, value in query.items() if value is not None and value != ""}
        return f"{self._prefix}{path}" + (f"?{urlencode(given, doseq=True)}" if given else "")

    def static(self, name: str) -> str:
        return self.url(f"{assets.PATH}/{name}", v=self._assets[name].digest)

    def static_routes(self) -> list[Route]:
        return [Route(f"{assets.PATH}/{name}", asset.serve) for name, asset in self._assets.items()]

    def render(
        self, template: str, /, *, status: int = 200, leaves: bool = False, **context: object
    ) -> HTMLResponse:
        """`leaves` is for a page whose form ends at another site, as consent ends at the client.

        Browsers hold every redirect after a form to `form-action`, and a client may redirect again.
        """
        policy = _POLICY if leaves else f"{_POLICY}; form-action 'self'"
        html = self.environment.get_template(template).render(context)
        return HTMLResponse(html, status, {**HEADERS, "Content-Security-Policy": policy})
