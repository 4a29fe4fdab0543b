"""Who and what a ledger's ids stand for, gathered from an export, and the rows that say so again."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from tenants.directory import keys
from tenants.directory.identity import DEFAULT_PROVIDER
from tenants.ledger.entry import Action
from tenants.ledger.names import Kind, kind_of
from tenants.principal import agent_in

# The issuer of someone whom the export does not identify. No token has it, so nobody becomes them.
NO_ISSUER = "urn:keepgate:unknown"
_PEOPLE = (Kind.PERSON, Kind.WORKLOAD)


@dataclass(slots=True)
class Cast:
    records: dict[str, Mapping[str, str]]
    # The person or workload behind each seat and each key, and the maker of each workload's key.
    holders: dict[str, str] = field(default_factory=dict)
    sponsors: dict[str, str] = field(default_factory=dict)
    suspended: set[str] = field(default_factory=set)
    partitions: set[str] = field(default_factory=set)
    version: int = 0
    _rules: set[str] | None = None

    def hear(self, entry: Mapping[str, Any]) -> None:
        data, who = entry["data"], entry["person"] or self.holders.get(entry["credential"])
        match entry["action"]:
            case Action.PERSON_SEEN if entry["seat"] and not who:
                who = data["who"]
            case Action.KEY_CREATED if kind_of(data["holder"]) == Kind.WORKLOAD:
                self.holders[data["key"]], self.sponsors[data["key"]] = data["holder"], entry["person"]
            case Action.PERSON_SUSPENDED:
                self.suspended.add(data["who"])
            case Action.PERSON_REINSTATED:
                self.suspended.discard(data["who"])
            case Action.TENANT_CREATED | Action.TENANT_CHANGED:
                self.version = data.get("version", self.version)
        if entry["seat"] and who:
            self.holders[entry["seat"]] = who
        if entry["partition"]:
            self.partitions.add(entry["partition"])

    def name(self, opaque: str) -> str:
        return self.records[opaque]["name"] if opaque in self.records else opaque

    def has_rule(self, name: str) -> bool:
        if self._rules is None:
            self._rules = {
                each["name"] for opaque, each in self.records.items() if kind_of(opaque) == Kind.RULE
            }
        return name in self._rules

    def author(self, entry: Mapping[str, Any]) -> dict[str, str | None]:
        seat, who = entry["seat"], entry["person"]
        return {
            # With neither, it was a hand edit that `fsck --repair` staged.
            "author_id": who or (self._holder(seat) if seat else "volume"),
            "author": self.name(seat or who or "volume/fsck"),
            "seat_id": seat,
            "sponsor_id": self.sponsors.get(entry["credential"]),
            "client": entry["client"] and self.name(entry["client"]),
        }

    def people(self) -> Iterator[dict[str, Any]]:
        """Their groups come with their next token."""
        for who, record in self.records.items():
            if kind_of(who) in _PEOPLE:
                known = "issuer" in record and "subject" in record
                issuer, subject = (record["issuer"], record["subject"]) if known else (NO_ISSUER, who)
                yield {
                    "id": who,
                    "issuer": issuer,
                    "subject": subject,
                    "provider": keys.PROVIDER if issuer == keys.ISSUER else DEFAULT_PROVIDER,
                    "workload": kind_of(who) == Kind.WORKLOAD,
                    "label": record["name"],
                    "groups": [],
                    "asserted_at": 0,
                }

    def names(self) -> Iterator[dict[str, Any]]:
        """Under the keys that `names.id_for` looks them up by, so that each keeps its id."""
        taken = set()
        for opaque, record in self.records.items():
            kind, name = kind_of(opaque), record["name"]
            if kind in (*_PEOPLE, Kind.PARTITION, Kind.PERSONAL):
                continue
            agent = agent_in(name)
            key = f"{self._holder(opaque)}/{agent}" if kind == Kind.SEAT else name
            key = opaque if (kind, key) in taken else key
            taken.add((kind, key))
            yield {"id": opaque, "kind": kind, "key": hashlib.sha256(key.encode()).digest(), "name": name}

    def _holder(self, seat: str) -> str:
        if seat not in self.holders:
            # A workload's entries name no person. Its seats' names start with its own.
            label = self.name(seat).rpartition("/")[0]
            alike = [who for who in self.records if kind_of(who) == Kind.WORKLOAD and self.name(who) == label]
            self.holders[seat] = alike[0] if len(alike) == 1 else seat
        return self.holders[seat]
