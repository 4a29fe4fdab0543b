"""Who is calling, and what they may reach on this connection."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from tenants import personal
from tenants.autonomy import ActionClass
from tenants.errors import Denied
from tenants.ledger.entry import Actor
from tenants.tenant import Partition, Tenant, personal_partition


class Role(StrEnum):
    ADMIN = "admin"
    AUDITOR = "auditor"
    PRIVACY = "privacy"


def seat_name(label: str, agent: str | None) -> str:
    """A key's workload is named for its one agent already."""
    return label if agent is None or label == f"key:{agent}" else f"{label}/{agent}"


def agent_in(seat: str) -> str:
    """The agent in what `seat_name` gave."""
    return seat.rpartition("/")[2].removeprefix("key:")


@dataclass(frozen=True, slots=True)
class Principal:
    """Only authentication builds one. Every operation takes one."""

    tenant: Tenant
    # The opaque id of the person or workload, which is the same for all of their agents.
    id: str
    label: str
    acts_as: Literal["agent", "person", "workload"]
    agent: str | None
    client: str | None
    actor: Actor
    teams: tuple[str, ...]
    roles: frozenset[Role]
    # The names of the organisation's partitions, sorted. `read` holds the other two.
    read: tuple[str, ...]
    write: tuple[str, ...]
    keep: tuple[str, ...]
    project: str | None = None
    read_only: bool = False
    # The options by which this connection has narrowed its rights.
    narrowed_by: tuple[str, ...] = ()
    ask: bool = True
    # The partitions whose grants, stores and approval this person sets.
    owns: tuple[str, ...] = ()
    # Our OAuth server gave the token to this very client, and the tenant believes that client's forms.
    forms_believed: bool = False
    # For a workload's key, the admin who made it.
    sponsor: str | None = None
    # The id of this person's own partition, unless the credential or the connection leaves it out.
    personal_id: str | None = None
    writes_personal: bool = False

    @property
    def can_read(self) -> tuple[str, ...]:
        """`read` with the personal partition, as the next two are `write` and `keep` with it."""
        return (*self.read, personal.NAME) if self.personal_id else self.read

    @property
    def can_write(self) -> tuple[str, ...]:
        return (*self.write, personal.NAME) if self.writes_personal else self.write

    @property
    def can_keep(self) -> tuple[str, ...]:
        keeps = self.writes_personal and self.acts_as != "workload"
        return (*self.keep, personal.NAME) if keeps else self.keep

    @property
    def seat(self) -> str:
        return seat_name(self.label, self.agent)

    @property
    def in_person(self) -> bool:
        return self.acts_as == "person"

    def is_frozen(self, action_class: ActionClass) -> bool:
        return not self.in_person and action_class in self.tenant.frozen.get(self.id, ())

    def partition(self, name: str) -> Partition:
        if name == personal.NAME and self.personal_id:
            return personal_partition(self.personal_id)
        return self.tenant.partitions[name]

    def partition_ids(self, names: Iterable[str]) -> list[str]:
        return [self.partition(name).id for name in names]

    def require_person(self, to: str) -> None:
        if not self.in_person:
            raise Denied(f"Only a person can {to}, and this token is an agent's. Use a person's token.")

    def require_writing(self, to: str) -> None:
        if self.read_only:
            raise Denied(f"This connection or its key is read-only, so it cannot {to}.")

    def require_overseer(self, to: str) -> None:
        self.require_person(to)
        if self.roles.isdisjoint((Role.ADMIN, Role.AUDITOR)):
            raise Denied(f"You need the admin or the auditor role to {to}.")

    def require_role(self, role: Role, to: str) -> None:
        self.require_person(to)
        if role not in self.roles:
            raise Denied(f"You need the {role} role to {to}. An admin of {self.tenant.id} can give it.")
