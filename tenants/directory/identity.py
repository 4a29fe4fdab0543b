"""An identity provider, and what one of its tokens says about a caller."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from tenants.inputs import SLUG

DEFAULT_PROVIDER = "default"
CLI_CLIENT_ID = "keepgate-cli"
REVIEW_SCOPE = "review"


def _one_or_many(value: object) -> object:
    return (value,) if isinstance(value, str) else value


Words = Annotated[tuple[str, ...], BeforeValidator(_one_or_many)]


class Provider(BaseModel):
    """An issuer whose JWTs the gateway accepts."""

    model_config = ConfigDict(frozen=True, extra="forbid", populate_by_name=True)

    id: str = Field(pattern=f"^{SLUG}$")
    issuer: str = Field(min_length=1)
    audience: Words = Field(min_length=1)
    kind: Literal["people", "workloads"] = Field("people", alias="for")
    # Every token must carry all of these.
    scopes: Words = ()
    subject_claim: str = "sub"
    groups_claim: str = "groups"
    # The `review` scope makes a token its person's own only when this client asked for it.
    review_client_id: str = CLI_CLIENT_ID
    # For an issuer that publishes no discovery document.
    jwks_uri: str | None = None
    # For a provider that checks addresses and sends no `email_verified`.
    trust_email: bool = False
    # The gateway's own registration there. With it, people can sign in by browser.
    client_id: str | None = None
    client_secret_env: str | None = Field(None, pattern=r"^[A-Z][A-Z0-9_]*$")
    # Empty leaves the choice to what its discovery document offers.
    sign_in_scopes: Words = ()
    # On the page where people choose a provider.
    name: str | None = None


@dataclass(frozen=True, slots=True)
class Identity:
    """The claims of a token whose signature, issuer, audience and expiry have been checked."""

    provider: str
    issuer: str
    subject: str
    # What other people see: a user name or an e-mail address. It grants nothing.
    label: str
    # A person's agent, the person themselves, or a workload with no person.
    acts_as: Literal["agent", "person", "workload"]
    groups: frozenset[str] = frozenset()
    # Only an address that the provider vouches for, in lower case.
    email: str | None = None
    client_id: str | None = None
    issued_at: int = 0
    claims: Mapping[str, Any] = field(default_factory=dict, repr=False)
    # It cannot know a provider's custom claims (the local sign-in, a stored person), so none is asked of it.
    stand_in: bool = False
    # How the caller proved it: a provider's JWT, our OAuth server's token, a key, or the console's cookie.
    credential: Literal["jwt", "oauth", "key", "console"] = "jwt"
    # Which grant, key or browser sign-in that is, and the name under which its client registered.
    credential_id: str | None = None
    client_name: str | None = None
    # What a key pins, and the admin who made it where it is a workload's.
    agent: str | None = None
    project: str | None = None
    sponsor: str | None = None


def claim_at(claims: Mapping[str, Any], path: str) -> Any:
    """Follow a dotted path. A claim's own name may hold dots, as a URL does."""
    if path in claims:
        return claims[path]
    for name, value in claims.items():
        if isinstance(value, Mapping) and path.startswith(f"{name}."):
            return claim_at(value, path[len(name) + 1 :])
    return None
