"""Checking that this machine can use its gateway, and saying how to put right what it cannot."""

import ssl
import time
from collections.abc import Iterator
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any, Literal

import httpx2

from gateway.client import agent_token
from gateway.client.addresses import transport_options
from gateway.client.api import USER_AGENT, Api, Refused, unreachable
from gateway.client.mounting.target import Target
from tenants.errors import KeepgateError, Unauthenticated

_SECONDS = 10
_CLOCK_SECONDS = 60
_CERTIFICATE_DAYS = 14

Status = Literal["ok", "warn", "fail", "skip"]


@dataclass(frozen=True, slots=True)
class Finding:
    check: str
    status: Status
    detail: str
    fix: str | None = None


@dataclass(frozen=True, slots=True)
class Visit:
    findings: list[Finding]
    # The gateway's `status`, if it was reached as someone.
    reach: dict[str, Any] | None = None


def visit(target: Target | None, needs_login: bool) -> Visit:
    """Each check rests on those before it, and is skipped if they leave it nothing to check."""
    if target is None:
        fix = "Run `keepgate mount URL --client NAME`, or give `doctor` the URL."
        return _with_skipped([Finding("url", "fail", "No gateway is named.", fix)])
    try:
        options = transport_options(target.gateway)
        with httpx2.Client(headers={"User-Agent": USER_AGENT}, timeout=_SECONDS, **options) as http:
            findings = _arrive(http, target)
    except httpx2.RequestError as error:
        return _with_skipped(_unreached(target, error))
    except OSError:
        fix = "Point SSL_CERT_FILE at a file of PEM certificates, or unset it."
        return _with_skipped([Finding("tls", "fail", "The certificates to trust cannot be read.", fix)])
    if findings[0].status == "fail":
        return _with_skipped(findings)
    signed_in, reach = _sign_in(target, needs_login)
    return _with_skipped([*findings, signed_in, *([_walls(reach)] if reach else [])], reach)


def _with_skipped(findings: list[Finding], reach: dict[str, Any] | None = None) -> Visit:
    made = {finding.check: finding for finding in findings}
    checks = ("url", "tls", "clock", "sign-in", "walls")
    return Visit([made.get(check) or Finding(check, "skip", "Not checked.") for check in checks], reach)


def _arrive(http: httpx2.Client, target: Target) -> list[Finding]:
    with http.stream("POST", target.url, json={}) as knock:
        beside = [_tls(knock), _clock(knock)]
    return [next(_faults(http, target, knock), Finding("url", "ok", target.url)), *beside]


def _faults(http: httpx2.Client, target: Target, knock: httpx2.Response) -> Iterator[Finding]:
    """A client's first call has no token, and must be told where to get one."""
    gateway, challenge = target.gateway, knock.headers.get("www-authenticate", "")
    if knock.is_server_error:
        detail = f"{gateway} answered {knock.status_code}."
        yield Finding("url", "fail", detail, "Try again shortly, then tell whoever runs the gateway.")
    elif knock.status_code != 401 or "resource_metadata" not in challenge:
        detail = f"{target.url} answered {knock.status_code}, and not as Keepgate does."
        yield Finding("url", "fail", detail, "Copy the URL from the console's Connect page.")
    elif f'"{gateway}/.well-known/' not in challenge:
        own = challenge.partition('resource_metadata="')[2].partition("/.well-known/")[0]
        detail = f"The gateway calls itself {own}, so no client can sign in at {gateway}."
        yield Finding("url", "fail", detail, "Mount that URL, or have KEEPGATE_PUBLIC_URL corrected.")
    elif http.get(f"{gateway}/readyz").status_code == 503:
        detail = f"{gateway} is not ready to serve."
        yield Finding("url", "fail", detail, "Try again shortly, then tell whoever runs the gateway.")


def _unreached(target: Target, error: httpx2.RequestError) -> list[Finding]:
    cause: BaseException | None = error
    while cause and not isinstance(cause, ssl.SSLError):
        cause = cause.__cause__ or cause.__context__
    if cause is None:
        fix = "Check the URL, your VPN and HTTPS_PROXY. A local gateway starts with `keepgate local`."
        return [Finding("url", "fail", unreachable(target.gateway, error).message, fix)]
    why = getattr(cause, "verify_message", "").rstrip(".") or "it did not answer in TLS"
    if "expired" in why or "not yet" in why:
        fix = "Check this machine's date. If that is right, the certificate must be renewed."
    elif "mismatch" in why:
        fix = "Use the name that the certificate is for."
    elif isinstance(cause, ssl.SSLCertVerificationError):
        fix = "Name your company's CA in SSL_CERT_FILE, and for clients on Node.js in NODE_EXTRA_CA_CERTS."
    else:
        fix = "Check the port. A local gateway's URL starts with http://."
    return [Finding("tls", "fail", f"Cannot trust {target.gateway}: {why}.", fix)]


def _tls(response: httpx2.Response) -> Finding:
    if response.url.scheme == "http":
        return Finding("tls", "ok", "Plain HTTP, which never leaves this machine.")
    connection = response.extensions["network_stream"].get_extra_info("ssl_object")
    if not (connection and (certificate := connection.getpeercert())):
        return Finding("tls", "ok", "The certificate is trusted.")
    days = int((ssl.cert_time_to_seconds(certificate["notAfter"]) - time.time()) // 86_400)
    if days < _CERTIFICATE_DAYS:
        detail = f"The certificate ends within {days + 1} days."
        return Finding("tls", "warn", detail, "Tell whoever runs the gateway, unless it renews itself.")
    return Finding("tls", "ok", f"{connection.version()}, with a certificate for {days} more days.")


def _clock(response: httpx2.Response) -> Finding:
    try:
        ahead = time.time() - parsedate_to_datetime(response.headers["date"]).timestamp()
    except (KeyError, ValueError):
        return Finding("clock", "skip", "The gateway did not give its time.")
    if abs(ahead) <= _CLOCK_SECONDS:
        return Finding("clock", "ok", f"Within {_CLOCK_SECONDS} seconds of the gateway's.")
    detail = f"This machine is {abs(ahead):,.0f} seconds {'ahead of' if ahead > 0 else 'behind'} the gateway."
    return Finding(
        "clock", "fail", detail, "Set the time automatically. If it is right, the gateway's is wrong."
    )


def _sign_in(target: Target, needed: bool) -> tuple[Finding, dict[str, Any] | None]:
    """As an agent, which is what hooks and the bridge are."""
    log_in = f"Run `keepgate login {target.gateway}`."
    try:
        access = agent_token.access(target.url)
    except KeepgateError as error:
        if isinstance(error, Unauthenticated) and error.message.startswith("Run "):
            detail = "This command has no login. " + (
                "The bridge and the hooks need one." if needed else "Your clients sign in by themselves."
            )
            return Finding("sign-in", "fail" if needed else "warn", detail, log_in), None
        return Finding("sign-in", "fail", error.message, log_in), None
    try:
        reach = Api(access.url, access.token, access.tenant).get("/status")
    except KeepgateError as error:
        if isinstance(error, Refused) and error.status == 401:
            fix = log_in if access.stored else "Put a current token in KEEPGATE_TOKEN, or unset it."
        else:
            fix = "Check the tenant in the URL, or ask its admin for a place in a team."
        return Finding("sign-in", "fail", error.message, fix), None
    who = f"{reach['person'] or reach['agent']} in tenant {reach['tenant']}"
    if needed and reach["agent"] is None:
        detail = f"KEEPGATE_TOKEN acts as {who} in person, which the bridge and the hooks may not."
        return Finding("sign-in", "fail", detail, "Unset it, or use a key from `keepgate key create`."), reach
    return Finding(
        "sign-in", "ok", f"{who}, by {'the stored login' if access.stored else 'KEEPGATE_TOKEN'}."
    ), reach


def _walls(reach: dict[str, Any]) -> Finding:
    rights = {
        "Reads": [each["name"] for each in reach["partitions"]],
        "writes": [each["name"] for each in reach["partitions"] if each["write"]],
        "keeps": [each["name"] for each in reach["partitions"] if each["keep"]],
    }
    detail = "; ".join(f"{verb} {', '.join(names) or 'nothing'}" for verb, names in rights.items()) + "."
    if not set(reach["scope"]) - {"personal"}:
        return Finding("walls", "fail", detail, "Ask an admin to put you in a team that reads a partition.")
    return Finding("walls", "ok", detail)
