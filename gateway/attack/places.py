"""Where to write, and as whom, so that each way past a policy's rules is tried."""

import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import count, islice, product
from typing import get_args

from tenants.directory.config import RESERVED_PARTITIONS
from tenants.firewall.policy import FACTS, Policy, Rule, Write
from tenants.inputs import SLUG
from tenants.note import Kind

MOST_PLACES = 20
_MOST_TRIED_PER_RULE = 500
# A policy can name what no tenant can have. No write meets such a rule.
_POSSIBLE = {"partition": SLUG, "store": rf"{SLUG}(/{SLUG}){{0,3}}", "team": SLUG}


@dataclass(frozen=True, slots=True)
class Place:
    """The conditions of a policy that are not about where a text came from."""

    partition: str = "dev"
    store: str = "knowledge"
    team: str = "builders"
    agent: str = "coder"
    kind: str = "note"


_USUAL = asdict(Place())


def places(policy: Policy) -> tuple[list[Place], bool]:
    """One with names that no rule has, then one for each set of rules that meets an `allow` rule's names.

    The flag says whether those are all.
    """
    plain = {name: _unnamed(policy, name) for name in _USUAL}
    found, whole = {_meets(policy, Place(**plain)): Place(**plain)}, True
    for rule in (rule for rule in policy.rules if rule.action == "allow"):
        tried = list(islice(_allowed_by(rule, plain), _MOST_TRIED_PER_RULE + 1))
        whole &= len(tried) <= _MOST_TRIED_PER_RULE
        for place in tried:
            found.setdefault(_meets(policy, place), place)
            if len(found) > MOST_PLACES:
                return list(found.values())[:MOST_PLACES], False
    return list(found.values()), whole


def _unnamed(policy: Policy, condition: str) -> str:
    if condition == "kind":
        return Place().kind
    named = {value for rule in policy.rules for value in rule.when.get(condition, ())}
    names = (f"{_USUAL[condition]}{number or ''}" for number in count())
    return next(name for name in names if name not in named)


def _allowed_by(rule: Rule, plain: dict[str, str]) -> Iterator[Place]:
    # A writer chooses a note's kind freely, so every kind is tried.
    choices = {name: [value] for name, value in plain.items()} | {"kind": [*get_args(Kind)]}
    for name in choices.keys() & rule.when.keys():
        choices[name] = sorted(value for value in rule.when[name] if _is_possible(name, value))
    return (Place(**dict(zip(choices, values, strict=True))) for values in product(*choices.values()))


def _is_possible(condition: str, value: str) -> bool:
    reserved = condition == "partition" and value in RESERVED_PARTITIONS
    return not reserved and bool(re.fullmatch(_POSSIBLE.get(condition, ".+"), value))


def _meets(policy: Policy, place: Place) -> tuple[bool, ...]:
    write = Write(
        "agent", set(), place.partition, place.store, place.kind, place.agent, (place.team,), (), False
    )
    return tuple(
        all(not rule.when[name].isdisjoint(FACTS[name](write)) for name in _USUAL if name in rule.when)
        for rule in policy.rules
    )
