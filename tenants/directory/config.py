"""The shape of the configuration: providers, and each tenant's partitions, teams and roles."""

import re
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import yaml
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from tenants.autonomy import Gate
from tenants.directory.identity import DEFAULT_PROVIDER, Provider
from tenants.inputs import SLUG, Input, Listed, Name, Omittable, Storable, Word
from tenants.routine import Routine
from tenants.tenant import Approval, Door, TenantLimits

RESERVED_PARTITIONS = ("personal",)


def _slug(value: str) -> str:
    if not re.fullmatch(SLUG, value):
        raise ValueError("must be lower-case letters, digits, `-` and `_`, at most 63, such as `dev`")
    return value


def _store(value: str) -> str:
    if not re.fullmatch(rf"{SLUG}(/{SLUG}){{0,3}}", value):
        raise ValueError("must be a lower-case folder name, such as `decisions` or `architecture/auth`")
    return value


def _described(value: object) -> object:
    """Stores come as a list of names, a map of descriptions, or a list that mixes the two."""
    if isinstance(value, str):
        value = [name.strip() for name in value.split(",")]
    if isinstance(value, list):
        value = {
            k: v for item in value for k, v in (item if isinstance(item, dict) else {str(item): ""}).items()
        }
    return {name: text or "" for name, text in value.items()} if isinstance(value, dict) else value


def _zone(value: str) -> str:
    try:
        ZoneInfo(value)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError("must be a time zone such as `Europe/Berlin` or `UTC`") from None
    return value


def _web_prefix(value: str) -> str:
    try:
        reachable = bool(urlsplit(value).hostname) and urlsplit(value).port != 0
    except ValueError:
        reachable = False
    if not reachable or not re.match(r"https?://[^/\s@]+(/\S*)?$", value, re.IGNORECASE):
        raise ValueError("must be a URL such as `https://git.example.com/acme/`")
    return value


def _empty_is_bare(value: object) -> object:
    return {name: item or {} for name, item in value.items()} if isinstance(value, dict) else value


def _without_blanks(value: object) -> object:
    """A command line removes an item by setting it to nothing."""
    return {name: item for name, item in value.items() if item != ""} if isinstance(value, dict) else value


def _workload(value: str) -> str:
    if not re.fullmatch(rf"{SLUG}:\S.*", value):
        raise ValueError("must name a workload as `key:NAME` or `PROVIDER:SUBJECT`")
    return value.lower() if value.startswith("key:") else value


def _as_yaml(value: object) -> object:
    """A file can state the policy as part of its own YAML, or as a block of text."""
    if isinstance(value, dict):
        return yaml.safe_dump(
            value, sort_keys=False, allow_unicode=True, default_flow_style=None, width=10**6
        )
    return value


Slug = Annotated[str, Storable, AfterValidator(_slug)]
Store = Annotated[str, Storable, AfterValidator(_store)]
Description = Annotated[str, Field(max_length=500), Storable]
Names = Annotated[tuple[Name, ...], Listed]
Url = Annotated[str, Field(max_length=2000), Storable, AfterValidator(_web_prefix)]
Slugs = Annotated[tuple[Slug, ...], Listed]


class Selector(Input):
    """Some of a provider's people. A group's name means nothing outside its provider."""

    groups: Names = ()
    # Subjects, or e-mail addresses that the provider vouches for.
    people: Names = ()
    everyone: bool = False
    provider: Slug | None = None


class Team(Selector):
    read: Slugs = ()
    write: Slugs = ()
    keep: Slugs = ()
    # Where its keepers hear of waiting notes.
    webhook: Annotated[Url | None, Omittable] = None


class PartitionConfig(Input):
    stores: Annotated[dict[Store, Description], BeforeValidator(_described), Field(min_length=1)] = {
        "notes": ""
    }
    approval: Annotated[Approval, Word] = Approval.VERIFIED
    description: Description = ""
    owners: Selector = Selector()


class Membership(Input):
    provider: Slug = DEFAULT_PROVIDER
    # Each claim must have this value, or one of these values.
    claims: dict[Name, Name | tuple[Name, ...]] = {}


VerifiedDoor = Literal[Door.ELICITATION, Door.CONSOLE, Door.TERMINAL]


class TenantConfig(Input):
    id: Slug
    name: Description = ""
    members: Annotated[tuple[Membership, ...], Field(min_length=1)] = (Membership(),)
    partitions: Annotated[dict[Slug, PartitionConfig], BeforeValidator(_empty_is_bare)] = {}
    teams: dict[Slug, Team] = {}
    admins: Selector = Selector()
    auditors: Selector = Selector()
    privacy: Selector = Selector()
    # Where each new checkpoint is sent.
    auditor_webhook: Annotated[Url | None, Omittable] = None
    trusted_sources: Annotated[tuple[Url, ...], Listed] = ()
    verified_doors: Annotated[tuple[VerifiedDoor, ...], Listed, Field(min_length=1)] = (
        Door.ELICITATION,
        Door.CONSOLE,
        Door.TERMINAL,
    )
    # The clients whose forms count as a verified yes, by client id or as `name:NAME`. Empty means all.
    form_clients: Names = ()
    time_zone: Annotated[Name, AfterValidator(_zone)] = "UTC"
    limits: TenantLimits = TenantLimits()
    # Checked as it is saved, not here: a policy that cannot be read holds every write, and closes no tenant.
    policy: Annotated[str | None, Storable, BeforeValidator(_as_yaml)] = None
    gates: Annotated[dict[Slug, Gate], BeforeValidator(_without_blanks)] = {}
    # The workloads that may report trust events, as `key:NAME` or `PROVIDER:SUBJECT`.
    trust_reporters: Annotated[tuple[Annotated[Name, AfterValidator(_workload)], ...], Listed] = ()
    upkeep: Routine = Routine()

    @property
    def provider_ids(self) -> frozenset[str]:
        return frozenset(member.provider for member in self.members)

    def provider_of(self, selector: Selector) -> str:
        """A selector that names no provider means the tenant's only one, or else the default."""
        if selector.provider:
            return selector.provider
        return self.members[0].provider if len(self.provider_ids) == 1 else DEFAULT_PROVIDER

    def selectors(self) -> dict[str, Selector]:
        return {
            **{f"teams.{name}": team for name, team in self.teams.items()},
            **{f"partitions.{name}.owners": partition.owners for name, partition in self.partitions.items()},
            **{role: getattr(self, role) for role in ("admins", "auditors", "privacy")},
        }

    @model_validator(mode="after")
    def _names_resolve(self) -> Self:
        if reserved := [name for name in RESERVED_PARTITIONS if name in self.partitions]:
            raise ValueError(f"has a partition `{reserved[0]}`, a name that is reserved; choose another")
        for where, selector in self.selectors().items():
            chosen = selector.groups or selector.people or selector.everyone
            if chosen and self.provider_of(selector) not in self.provider_ids:
                trusted = ", ".join(sorted(self.provider_ids))
                raise ValueError(f"needs a `provider` in `{where}` that its `members` name: {trusted}")
        # A file that leaves the partitions to the admins may grant ones that are yet to be made.
        if "partitions" in self.model_fields_set:
            for name, team in self.teams.items():
                if unknown := sorted({*team.read, *team.write, *team.keep} - self.partitions.keys()):
                    raise ValueError(
                        f"grants team `{name}` the partition `{unknown[0]}`, which it does not list"
                    )
        return self

    def stated(self) -> dict[str, Any]:
        """Only the keys that were written, as JSON."""
        return self.model_dump(mode="json", exclude_unset=True)


def _by_id(value: object) -> object:
    """Accept a map by id where a list is meant."""
    if isinstance(value, dict) and all(isinstance(item, dict) for item in value.values()):
        return [{"id": name, **item} for name, item in value.items()]
    return value


class Config(Input):
    providers: Annotated[tuple[Provider, ...], BeforeValidator(_by_id)] = ()
    tenants: Annotated[tuple[TenantConfig, ...], BeforeValidator(_by_id)]

    @model_validator(mode="after")
    def _ids_resolve(self) -> Self:
        providers = [DEFAULT_PROVIDER, *(provider.id for provider in self.providers)]
        for kind, ids in (("provider", providers), ("tenant", [tenant.id for tenant in self.tenants])):
            if len(set(ids)) < len(ids):
                twice = next(name for name in ids if ids.count(name) > 1)
                raise ValueError(f"has the {kind} id `{twice}` twice (`default` is the one in the settings)")
        for tenant in self.tenants:
            if unknown := sorted(tenant.provider_ids - set(providers)):
                raise ValueError(f"has no provider `{unknown[0]}`, which tenant `{tenant.id}` names")
        return self
