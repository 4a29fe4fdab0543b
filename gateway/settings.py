"""Settings, from `KEEPGATE_*` environment variables or the files that `KEEPGATE_*_FILE` name."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from gateway.client.addresses import is_loopback
from gateway.client.environment import from_environment
from tenants import inputs
from tenants.directory.identity import CLI_CLIENT_ID, DEFAULT_PROVIDER, Provider
from tenants.errors import Misconfigured
from tenants.search.copies import DEFAULT_MEGABYTES

PREFIX = "KEEPGATE_"
DEFAULT_PORT = 8787
DEFAULT_METRICS_PORT = 9464
DEFAULT_UNREADY_SECONDS = 5
DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"

REQUIRED_TO_SERVE = ("public_url", "database_url", "vault_dir", "secret_key", "oidc_issuer")


def _web_address(url: str) -> str:
    parts = urlsplit(url)
    if (
        parts.scheme not in ("http", "https")
        or not parts.hostname
        or parts.query
        or parts.fragment
        or parts.port == 0
    ):
        raise ValueError("must be a URL such as https://keepgate.example.com")
    if parts.scheme == "http" and not is_loopback(parts.hostname):
        raise ValueError("must use https, since tokens travel to it; plain http is for loopback only")
    return url.rstrip("/")


def _endpoint(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or parts.fragment:
        raise ValueError("must be a URL such as https://models.example.com/v1")
    if parts.username is not None:
        raise ValueError("must hold no password; set KEEPGATE_EMBEDDING_KEY")
    return url


def _unless_off(model: str | None) -> str | None:
    return None if model is None or model.lower() in ("off", "none", "false") else model


ModelName = Annotated[str | None, AfterValidator(_unless_off)]


def _model_address(url: str) -> str:
    """Plain HTTP is allowed, since a model server within the cluster seldom has a certificate."""
    parts = urlsplit(url)
    extras = parts.query or parts.fragment or "@" in parts.netloc
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or extras:
        raise ValueError("must be a URL such as http://ollama:11434/v1, with no key or password in it")
    return url.rstrip("/").removesuffix("/chat/completions").removesuffix("/messages")


WebAddress = Annotated[str, AfterValidator(_web_address)]
Port = Annotated[int, Field(ge=0, le=65_535)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix=PREFIX, env_ignore_empty=True, frozen=True, str_strip_whitespace=True
    )

    # Each description is a row of docs/reference/settings.md, which `make docs` writes.
    public_url: WebAddress | None = Field(
        None, description="Where clients reach the gateway. HTTPS, except on loopback. It may have a path."
    )
    database_url: str | None = Field(
        None, repr=False, description="The gateway's role. libpq options such as `sslmode` work."
    )
    migration_database_url: str | None = Field(
        None, repr=False, description="The owner's role, for `migrate` and `restore`."
    )
    database_pool_size: int = Field(10, ge=3, le=1000, description="Connections for each replica.")
    database_timeout_seconds: int = Field(
        10, ge=1, le=600, description="The longest that one statement of a serving gateway may take."
    )
    search_memory_mb: int = Field(
        DEFAULT_MEGABYTES,
        ge=1,
        le=1_000_000,
        description="The most that a replica's copies of the index may hold. See docs/search.md#memory.",
    )
    vault_dir: Path | None = Field(None, description="The folder of the notes' files. See docs/vault.md.")
    secret_key: str | None = Field(
        None,
        repr=False,
        description="All other keys derive from it. A list while it is rotated. See docs/rotation.md.",
    )
    config: Path | None = Field(None, description="A configuration file, which `serve` applies as it starts.")

    host: str | None = Field(
        None, description="Where to listen. Default: `0.0.0.0`, or the host of a public URL on loopback."
    )
    port: Port | None = Field(
        None, description=f"Default: {DEFAULT_PORT}, or the port of a public URL on loopback."
    )
    metrics_port: Port | None = Field(
        None, description=f"For `/metrics`. Default: {DEFAULT_METRICS_PORT}. 0 turns it off."
    )
    metrics_tenants: int = Field(
        20,
        ge=0,
        le=10_000,
        description="How many tenants counters and histograms name. See docs/telemetry.md#metrics.",
    )
    allowed_origins: str = Field(
        "", description="A list of web origins, beside its own, whose pages may call the gateway."
    )
    webhook_hosts: str = Field(
        "", description="A list of hosts that webhooks may reach although they are private or plain HTTP."
    )
    client_documents: bool = Field(
        True,
        description="`off` for a gateway with no route to the internet. It then fetches no client's "
        "metadata document, and clients register themselves.",
    )
    log_level: Annotated[Literal["debug", "info", "warning", "error"], inputs.Word] = Field(
        "info", description="The log holds no note text at any level."
    )
    log_format: Annotated[Literal["text", "json"], inputs.Word] = Field(
        "text", description="The form of the log's lines."
    )
    queue_seconds: int = Field(
        5, ge=1, le=600, description="How long a call may wait for its turn. Then 429 or 503."
    )
    unready_seconds: int | None = Field(
        None,
        ge=0,
        le=300,
        description="After SIGTERM, how long `/readyz` answers 503 while calls are still served. "
        f"Default: {DEFAULT_UNREADY_SECONDS}, or 0 with a public URL on loopback.",
    )
    drain_seconds: int = Field(20, ge=1, le=3600, description="How long open calls then get to finish.")

    embedding_model: ModelName = Field(
        DEFAULT_MODEL,
        description="The model for search by meaning: a name on the Hugging Face hub, a folder, or `off`. "
        "See docs/models.md.",
    )
    embedding_url: Annotated[str, AfterValidator(_endpoint)] | None = Field(
        None, repr=False, description="An OpenAI-compatible endpoint that embeds in place of this process."
    )
    embedding_key: str | None = Field(None, repr=False, description="That endpoint's key.")
    embedding_timeout_seconds: int = Field(
        10, ge=1, le=600, description="For a request to that endpoint. A query waits 3 at most."
    )
    reranking_model: ModelName = Field(
        None,
        description="A cross-encoder that reorders the best results: a name on the hub, or a folder. "
        "Default: `off`.",
    )
    model_threads: int | None = Field(
        None,
        ge=1,
        le=64,
        description="Threads that embed notes. As many again embed queries. Default: the cores, up to 4.",
    )

    llm_provider: Annotated[Literal["openai", "anthropic", "gemini", "ollama"], inputs.Word] | None = Field(
        None,
        description="`openai`, `anthropic`, `gemini` or `ollama`, for deep dreams. "
        "See docs/upkeep.md#the-provider.",
    )
    llm_url: Annotated[str, AfterValidator(_model_address)] | None = Field(
        None, description="The API's base. Default: the provider's own. Alone, any OpenAI-compatible server."
    )
    llm_model: str | None = Field(None, description="The language model's name.")
    llm_api_key: str | None = Field(
        None, repr=False, pattern=r"^[!-~]+$", description="The provider's key, if it needs one."
    )
    llm_context_tokens: int | None = Field(
        None,
        ge=2048,
        le=128_000,
        description="Half for a prompt, and half for its answer. Default: 8,192, or 4,096 for Ollama.",
    )
    llm_timeout_seconds: int = Field(300, ge=1, le=3600, description="For one answer of the language model.")
    llm_input_price: float = Field(
        0, ge=0, le=10**6, description="Of a million tokens read, in any currency."
    )
    llm_output_price: float = Field(0, ge=0, le=10**6, description="Of a million tokens written.")

    oidc_issuer: WebAddress | None = Field(None, description="The default provider. See docs/providers.md.")
    oidc_client_id: str | None = Field(
        None, description="The gateway's app there, for browser sign-in. See docs/sign-in.md."
    )
    oidc_client_secret: str | None = Field(None, repr=False, description="That app's secret.")
    oidc_scopes: str = Field(
        "",
        description="A list that replaces the scopes. `openid` is always asked for. "
        "See docs/sign-in.md#at-the-provider.",
    )
    oidc_recheck_seconds: int = Field(
        900, ge=1, le=900, description="How old the provider's word on a person may be."
    )
    access_token_seconds: int = Field(600, ge=1, le=3600, description="The life of an access token.")
    oidc_audience: str = Field(
        "",
        description="A list. `aud` must hold one in a JWT that the provider issued and a client sends as it "
        "is. Default: the public URL, with or without `/mcp`.",
    )
    oidc_groups_claim: str = Field("groups", description="A dotted path, such as `realm_access.roles`.")
    oidc_subject_claim: str = Field("sub", description="`oid` for Entra ID.")
    oidc_review_client_id: str = Field(
        CLI_CLIENT_ID,
        description="A provider's JWT is a person's own only with the scope `review` and this client id.",
    )
    oidc_trust_email: bool = Field(
        False, description="Believe `email` where the provider sends no `email_verified`."
    )

    @classmethod
    def load(cls) -> Self:
        try:
            given: dict[str, Any] = {name: from_environment(variable(name)) for name in cls.model_fields}
            return cls(**{name: value for name, value in given.items() if value})
        except ValidationError as error:
            faults = [
                {**fault, "loc": [variable(str(fault["loc"][0]))]}
                for fault in error.errors(include_input=False)
            ]
            raise Misconfigured(inputs.refusal(faults).message) from None

    def require(self, *names: str) -> None:
        if missing := [variable(name) for name in names if getattr(self, name) is None]:
            raise Misconfigured(
                f"Set {', '.join(missing)} (each also as …_FILE). "
                "To try Keepgate with no settings, run `keepgate local`."
            )

    def needed(self, name: str) -> Any:
        self.require(name)
        return getattr(self, name)

    def default_provider(self) -> Provider:
        url = self.needed("public_url")
        return Provider(
            id=DEFAULT_PROVIDER,
            issuer=self.needed("oidc_issuer"),
            audience=words(self.oidc_audience) or (url, f"{url}/", f"{url}/mcp"),
            groups_claim=self.oidc_groups_claim,
            subject_claim=self.oidc_subject_claim,
            review_client_id=self.oidc_review_client_id,
            trust_email=self.oidc_trust_email,
        )

    def address(self) -> tuple[str, int]:
        """Where to listen. A public URL on loopback has no proxy in front, so it says where."""
        url = urlsplit(self.needed("public_url"))
        direct = url.scheme == "http"
        host = self.host or (url.hostname if direct and url.hostname else "0.0.0.0")
        return host, self.port if self.port is not None else (direct and url.port) or DEFAULT_PORT

    def unready_time(self) -> int:
        """Seconds for a proxy to learn that this replica is stopping. On loopback there is no proxy."""
        if self.unready_seconds is not None:
            return self.unready_seconds
        return 0 if urlsplit(self.needed("public_url")).scheme == "http" else DEFAULT_UNREADY_SECONDS


def variable(name: str) -> str:
    return f"{PREFIX}{name.upper()}"


def words(text: str) -> tuple[str, ...]:
    return tuple(text.replace(",", " ").split())
