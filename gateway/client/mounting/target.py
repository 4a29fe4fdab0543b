"""What a mount leads to: a gateway's MCP address with its options, and the commands that reach it."""

import json
import re
import sys
import sysconfig
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from shutil import which
from typing import Self
from urllib.parse import parse_qsl, urlencode, urlsplit

from gateway.client import home
from gateway.client.api import split_address
from gateway.client.environment import from_environment
from tenants.errors import Invalid, Misconfigured
from tenants.firewall import labels

_NAMES = r"[a-z0-9_-]{1,63}(,[a-z0-9_-]{1,63})*"
_WORDS = {"scope": _NAMES, "partitions": _NAMES, "access": "read|write", "ask": "on|off"}
_LABELS = {"agent": labels.agent_name, "project": labels.project_name}


@dataclass(frozen=True, slots=True)
class Target:
    gateway: str
    tenant: str | None
    options: Mapping[str, str]

    @classmethod
    def parse(cls, url: str) -> Self:
        """Only options that the gateway knows are taken, so that no token in a URL reaches a file."""
        try:
            gateway, tenant = split_address(url.strip(), "The gateway's address")
        except Misconfigured as error:
            raise Invalid(error.message) from None
        given = parse_qsl(urlsplit(url.strip()).query, keep_blank_values=True)
        options = {name.lower(): value for name, value in given}
        if len(options) < len(given):
            raise Invalid("The URL gives an option twice. Give each once.")
        return cls(gateway, None, {}).within(tenant).narrowed(**options)

    def within(self, tenant: str | None) -> Self:
        if tenant and not re.fullmatch(r"[a-z0-9_-]{1,63}", tenant):
            raise Invalid("A tenant's id is lower-case letters, digits, `-` and `_`. Check the URL.")
        return replace(self, tenant=self.tenant or tenant)

    def narrowed(self, /, **options: str | None) -> Self:
        given = {name: _checked(name, value) for name, value in options.items() if value is not None}
        merged = {**self.options, **given}
        return replace(self, options={k: v for k, v in merged.items() if (k, v) != ("access", "write")})

    @property
    def url(self) -> str:
        address = f"{self.gateway}/mcp/{self.tenant}" if self.tenant else f"{self.gateway}/mcp"
        return f"{address}?{urlencode(sorted(self.options.items()), safe=',/')}".removesuffix("?")


def usual_target(url: str | None) -> Target | None:
    """This URL, or else KEEPGATE_URL, or else the login's, in the tenant that the commands would use."""
    gateway, tenant = logged_in_to()
    if not (given := url or from_environment("KEEPGATE_URL") or gateway):
        return None
    target, named = Target.parse(given), from_environment("KEEPGATE_TENANT")
    # As for every command, it outranks the tenant in KEEPGATE_URL.
    target = (replace(target, tenant=None) if named and not url else target).within(named)
    return target.within(tenant) if target.gateway == gateway else target


def logged_in_to() -> tuple[str | None, str | None]:
    """The stored login's gateway and tenant, without unlocking a keyring."""
    try:
        login = json.loads(home.login_file().read_bytes())
        return login["url"], login["tenant"]
    except (OSError, ValueError, KeyError, TypeError):
        return None, None


def program(*, shared: bool) -> list[str]:
    """A project's files go to other machines. A user's are read by apps that lack the shell's PATH."""
    if shared:
        return ["keepgate"]
    own = which("keepgate", path=sysconfig.get_path("scripts"))
    linked = which("keepgate")
    if own and linked and Path(own).samefile(linked):
        return [str(Path(linked).absolute())]
    return [own] if own else [sys.executable, "-P", "-m", "gateway"]


def _checked(name: str, value: str) -> str:
    if name in _LABELS:
        try:
            return _LABELS[name](value)
        except ValueError as error:
            raise Invalid(f"`{name}` {error}.") from None
    if name not in _WORDS:
        raise Invalid(f"The URL may have only these options: {', '.join([*_LABELS, *_WORDS])}.")
    plain = ",".join(value.lower().replace(",", " ").split())
    if not re.fullmatch(_WORDS[name], plain):
        wanted = "partitions, such as dev,shared" if _WORDS[name] == _NAMES else _WORDS[name]
        raise Invalid(f"`{name}` must be {wanted.replace('|', ' or ')}.")
    return plain
