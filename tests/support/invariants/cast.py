"""Who calls in the invariants' tests. Their rights are written out by hand, not worked out from the walls."""

from dataclasses import dataclass, field

from tenants.directory.identity import CLI_CLIENT_ID, REVIEW_SCOPE
from tests.support.clients import NEW, OLD
from tests.support.companies import WALLS, Company
from tests.support.issuer import AUDIENCE

APPROVAL = {"dev": "chat", "shared": "verified", "ops": "second-person"}
PERSONAL = "personal"
# With each person's own partition.
APPROVAL_ANYWHERE = APPROVAL | {PERSONAL: "chat"}
CHAT_KEEPS_PER_DAY = 5
# The only partition whose text may go to the operator's model.
TO_THE_PROVIDER = "shared"
HOME, AWAY = "home", "away"


@dataclass(frozen=True, repr=False, eq=False)
class Caller:
    name: str
    reads: set
    writes: set
    keeps: set
    # An `agent` or a `workload` uses MCP where there is a tool, and a `person` their own token on the API.
    kind: str = "agent"
    mode: str | None = NEW
    narrowed: dict = field(default_factory=dict)
    tenant: str = HOME
    # Its client lends its own model, by sampling.
    samples: bool = False

    def __repr__(self):
        return self.name

    def _repr_pretty_(self, printer, _):
        """Hypothesis would print every field."""
        printer.text(self.name)

    @property
    def user(self):
        return self.name.partition("/")[0]

    @property
    def who(self):
        """The workload's subject is a person's too, and only its provider tells them apart."""
        return (self.tenant, self.user, self.kind == "workload")


def _caller(name, reads, writes, keeps, personal="write", **options):
    """`personal` is what it may do in its own person's partition: write, read or None."""
    own = {PERSONAL} if personal == "write" else set()
    reading = {*reads.split(), *([PERSONAL] if personal else [])}
    return Caller(name, reading, set(writes.split()) | own, set(keeps.split()) | own, **options)


def _person(user, reads, writes, keeps, **options):
    return _caller(f"{user}/in-person", reads, writes, keeps, kind="person", mode=None, **options)


ALL = "dev shared ops"

DANA = _caller("dana/code", "dev shared", "dev shared", "dev")
DANA_OLD = _caller("dana/old", "dev shared", "dev shared", "dev", mode=OLD, narrowed={"project": "booking"})
DANA_ON_API = _caller("dana/api", "dev shared", "dev shared", "dev", mode=None)
DANA_READING = _caller("dana/reading", "dev shared", "", "", "read", narrowed={"access": "read"})
SAM = _caller("sam/code", "shared ops", "shared ops", "shared ops", mode=OLD, samples=True)
MAX = _caller("max/code", ALL, ALL, ALL)
MAX_IN_DEV = _caller("max/dev", "dev", "dev", "dev", None, narrowed={"scope": "dev"})
MAX_WRITING_OPS = _caller("max/ops", ALL, "ops", "ops", "read", narrowed={"partitions": "ops"}, samples=True)
IVY = _caller("ivy/code", "dev", "dev", "", samples=True)
# Its team has `keep`, which a workload must not get.
WORKLOAD = _caller("dana/ci", ALL, ALL, "", None, kind="workload")
DANA_HERSELF = _person("dana", "dev shared", "dev shared", "dev")
SAM_HIMSELF = _person("sam", "shared ops", "shared ops", "shared ops")
MAX_HIMSELF = _person("max", ALL, ALL, ALL)
IVY_HERSELF = _person("ivy", "dev", "dev", "")
AUDITOR = _person("ana", "", "", "")
MAX_AWAY = _caller("max/away", ALL, ALL, ALL, tenant=AWAY)
SAM_AWAY = _caller(
    "sam/away", "shared ops", "shared ops", "shared ops", kind="person", mode=None, tenant=AWAY
)

CALLERS = [
    *(DANA, DANA_OLD, DANA_ON_API, DANA_READING, SAM, MAX, MAX_IN_DEV, MAX_WRITING_OPS, IVY, WORKLOAD),
    *(DANA_HERSELF, SAM_HIMSELF, MAX_HIMSELF, IVY_HERSELF, AUDITOR, MAX_AWAY, SAM_AWAY),
]
AGENTS = [caller for caller in CALLERS if caller.kind != "person"]
PEOPLE = [caller for caller in CALLERS if caller.kind == "person"]

# An admin and privacy officer, who also has a team. Only the rules that need a role draw them.
PAT_IN_PERSON = _person("pat", "dev", "dev", "")
PAT = _caller("pat/api", "dev", "dev", "", mode=None)
OFFICIALS = [PAT_IN_PERSON, PAT]
# It ends a `ttl`.
CLOCK = _caller("clock/sweeper", "", "", "", None, kind="clock", mode=None)


@dataclass(frozen=True)
class World:
    """What stands around a gateway."""

    issuer: object
    # A second provider, whose tokens are CI jobs'.
    workloads: object
    # The operator's model.
    provider: object
    portal: object

    @property
    def settings(self):
        return {"KEEPGATE_LLM_URL": self.provider.url, "KEEPGATE_LLM_MODEL": "small"}


class Workplace(Company):
    def __init__(self, gateway, world):
        self.workloads = world.workloads
        super().__init__(gateway, world.issuer, world.portal)

    def configure(self):
        jobs = {"provider": "ci", "groups": ["jobs"], "write": [*APPROVAL], "keep": [*APPROVAL]}
        provider = {"id": "ci", "issuer": self.workloads.url, "audience": AUDIENCE, "for": "workloads"}
        return super().configure(
            providers=[provider],
            members=[{"claims": {"org": self.id}}, {"provider": "ci", "claims": {"org": self.id}}],
            teams=WALLS["teams"] | {"jobs": jobs},
            privacy={"groups": ["legal"]},
            upkeep={"model_partitions": [TO_THE_PROVIDER]},
            limits={"chat_keeps_per_day": CHAT_KEEPS_PER_DAY, "calls_per_minute": 10**6},
        )

    def token_of(self, caller):
        if caller.kind == "workload":
            # It asks to be taken for a person, too.
            return self.workloads.token(
                caller.user, ["jobs"], org=self.id, scope=REVIEW_SCOPE, client_id=CLI_CLIENT_ID
            )
        groups = ["platform", "legal", "interns"] if caller in OFFICIALS else None
        return self.token(caller.user, groups, person=caller.kind == "person")
