"""Which signals leave the process, and how, by the standard `OTEL_*` variables."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

from gateway.client.environment import from_environment
from tenants.errors import Misconfigured

Signal: TypeAlias = Literal["traces", "metrics", "logs"]

SIGNALS: tuple[Signal, ...] = ("traces", "metrics", "logs")
HTTP, GRPC, CONSOLE = "http/protobuf", "grpc", "console"
_TIMEOUT_MILLISECONDS = 10_000


@dataclass(frozen=True, slots=True)
class Export:
    signal: Signal
    by: str
    timeout_seconds: float = _TIMEOUT_MILLISECONDS / 1000


def read_files() -> None:
    """Turn each `OTEL_*_FILE` into its variable, since the SDK reads the environment itself."""
    # The standard has names of its own that end in `CONFIG_FILE`.
    for name in [n for n in os.environ if n.startswith("OTEL_") and not n.endswith("_CONFIG_FILE")]:
        if name.endswith("_FILE") and (value := from_environment(variable := name.removesuffix("_FILE"))):
            os.environ[variable] = value
            del os.environ[name]


def disabled(environment: Mapping[str, str]) -> bool:
    return environment.get("OTEL_SDK_DISABLED", "").strip().lower() == "true"


def wanted(environment: Mapping[str, str]) -> list[Export]:
    """Unlike the standard's default, a signal goes nowhere until it is given an endpoint or an exporter."""
    if disabled(environment):
        return []
    return [export for signal in SIGNALS for export in _exports(environment, signal)]


def _exports(environment: Mapping[str, str], signal: Signal) -> list[Export]:
    variable = f"OTEL_{signal.upper()}_EXPORTER"
    names = set(environment.get(variable, "").lower().replace(",", " ").split())
    # /metrics has a setting of its own, so `prometheus` only says not to push.
    known = ["otlp", CONSOLE, "none", *(["prometheus"] if signal == "metrics" else [])]
    if names.difference(known):
        raise Misconfigured(f"{variable} names an exporter that Keepgate lacks. Use {', '.join(known)}.")
    if "none" in names:
        return []
    found = [Export(signal, CONSOLE)] if CONSOLE in names else []
    if "otlp" in names or (not names and _option(environment, signal, "ENDPOINT")[1]):
        found.append(Export(signal, _protocol(environment, signal), _timeout(environment, signal)))
    return found


def _protocol(environment: Mapping[str, str], signal: Signal) -> str:
    variable, value = _option(environment, signal, "PROTOCOL")
    if value.lower() not in ("", HTTP, GRPC):
        raise Misconfigured(f"{variable} names a protocol that Keepgate lacks. Use {HTTP} or {GRPC}.")
    return value.lower() or HTTP


def _timeout(environment: Mapping[str, str], signal: Signal) -> float:
    """The standard counts milliseconds. Python's exporters would read the same number as seconds."""
    variable, value = _option(environment, signal, "TIMEOUT")
    if value and not (value.isdecimal() and len(value) < 10 and int(value) > 0):
        raise Misconfigured(f"{variable} must be a number of milliseconds, such as {_TIMEOUT_MILLISECONDS}.")
    return int(value or _TIMEOUT_MILLISECONDS) / 1000


def _option(environment: Mapping[str, str], signal: Signal, name: str) -> tuple[str, str]:
    """The variable that decides, and its value: the signal's own, else the one for all three."""
    own, general = f"OTEL_EXPORTER_OTLP_{signal.upper()}_{name}", f"OTEL_EXPORTER_OTLP_{name}"
    variable = own if environment.get(own, "").strip() else general
    return variable, environment.get(variable, "").strip()
