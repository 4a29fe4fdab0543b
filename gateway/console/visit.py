"""One request to a tenant's page: who is there, what they sent, and the ways to answer."""

import asyncio
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Any, Self

from markupsafe import Markup
from starlette.datastructures import FormData
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from gateway.console import sections
from gateway.console.flash import Flash, Flashes, Tone
from gateway.pages import wording
from gateway.pages.site import HEADERS, Pages
from gateway.problems import status_of
from gateway.runtime import Runtime
from tenants.errors import Invalid, KeepgateError
from tenants.principal import Principal
from tenants.recall import waiting
from tenants.tenant import Tenant
from tenants.vault import Vault


@dataclass(frozen=True)
class Console:
    runtime: Runtime
    pages: Pages
    flashes: Flashes

    @classmethod
    def of(cls, request: Request) -> Self:
        console: Self = request.app.state.console
        return console


@dataclass(frozen=True)
class Visit:
    console: Console
    request: Request
    who: Principal
    # Every tenant in which this person has a place.
    tenants: list[Tenant]
    # The hidden field that each form must carry.
    csrf: Markup
    # Empty unless the request is a POST that has passed the check of that field.
    form: FormData

    @property
    def runtime(self) -> Runtime:
        return self.console.runtime

    @property
    def vault(self) -> Vault:
        return self.runtime.vault

    def param(self, name: str) -> str:
        """From the path or the query string. Empty if it is in neither."""
        return _text(self.request.path_params.get(name) or self.request.query_params.get(name, ""))

    def params(self, name: str) -> list[str]:
        return [_text(value) for value in self.request.query_params.getlist(name)]

    def field(self, name: str) -> str:
        return _text(self.form.get(name, ""))

    def fields(self, name: str) -> list[str]:
        return [_text(value) for value in self.form.getlist(name)]

    def at(self, path: str, /, **query: object) -> str:
        """A link within this tenant, as in `at("/memory", tag="billing")`."""
        return self.console.pages.url(f"/t/{self.who.tenant.id}{path}", **query)

    def redirect(self, url: str, message: str | None = None, tone: Tone = "good") -> Response:
        """To a `url` from `at`, where the message is shown once."""
        response = RedirectResponse(url, 303, HEADERS)
        if message:
            self.console.flashes.put(response, Flash(tone, message))
        return response

    async def render(self, template: str, /, *, status: int = 200, **context: object) -> Response:
        """A template that extends `frame.html`."""
        flash = self.console.flashes.read(self.request)
        frame = {
            "tenants": self.tenants,
            "sections": sections.open_to(self.who),
            "section": self.request.state.section,
            "waiting": await self.waiting(),
            "flash": flash,
        }
        response = await self.fragment(template, status=status, **frame | context)
        if flash:
            self.console.flashes.clear(response)
        return response

    async def render_form(self, template: str, error: KeepgateError | None, /, **context: Any) -> Response:
        """A page that comes back with its form as it was sent, so that a refusal loses no work."""
        return await self.render(template, status=status_of(error) if error else 200, error=error, **context)

    async def fragment(self, template: str, /, *, status: int = 200, **context: object) -> Response:
        """A part of a page, without the frame."""
        own = {"who": self.who, "at": self.at, "csrf": self.csrf, "ago": self._ago, "stamp": self._stamp}
        # In a thread, since hostile markdown can take long enough to hold up other calls.
        render = partial(self.console.pages.render, template, status=status, leaves=False, **own | context)
        return await asyncio.to_thread(render)

    async def waiting(self) -> int:
        """The length of this person's queue."""
        counts = await waiting.counts(self.vault, self.who) if self.who.keep or self.who.can_write else {}
        return sum(
            each.yours + each.colleagues * (name in self.who.can_keep) for name, each in counts.items()
        )

    def _stamp(self, time: datetime) -> str:
        local = time.astimezone(self.who.tenant.time_zone)
        return f"{local.day} {local:%b %Y, %H:%M %Z}"

    def _ago(self, time: datetime) -> Markup:
        return Markup('<time datetime="{}" title="{}">{}</time>').format(
            time.isoformat(timespec="seconds"), self._stamp(time), wording.age(time, datetime.now(UTC))
        )


def _text(value: object) -> str:
    if not isinstance(value, str) or "\x00" in value:
        raise Invalid("The request holds a file or a NUL character where text belongs. Send plain text.")
    # A browser sends each line break of a form as two characters.
    return value.replace("\r\n", "\n")
