"""Keepgate for Python programs. These names are stable, and none of them imports the server."""

from gateway.client.guard.records import Applied, Decision, Provenance, Record, writing_from
from gateway.client.results import Hit, Listed, Note, Origin, Partition, Retrieved, Staged, Status, Withdrawn
from gateway.client.sdk import Keepgate, Source
from gateway.client.sdk_async import AsyncKeepgate
from tenants.errors import (
    Blocked,
    Conflict,
    Denied,
    Invalid,
    KeepgateError,
    Misconfigured,
    NotFound,
    OverLimit,
    RateLimited,
    ScopeWall,
    Unauthenticated,
    Unavailable,
)

__all__ = [
    "Applied",
    "AsyncKeepgate",
    "Blocked",
    "Conflict",
    "Decision",
    "Denied",
    "Hit",
    "Invalid",
    "Keepgate",
    "KeepgateError",
    "Listed",
    "Misconfigured",
    "NotFound",
    "Note",
    "Origin",
    "OverLimit",
    "Partition",
    "Provenance",
    "RateLimited",
    "Record",
    "Retrieved",
    "ScopeWall",
    "Source",
    "Staged",
    "Status",
    "Unauthenticated",
    "Unavailable",
    "Withdrawn",
    "writing_from",
]
