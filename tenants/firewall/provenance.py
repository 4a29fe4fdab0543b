"""What kind of source a write has, whatever its writer claims."""

import re
from collections.abc import Iterable, Sequence
from typing import Literal
from urllib.parse import unquote

SourceKind = Literal["user", "system", "tool", "web", "document", "agent", "unknown"]

TAINTED_KINDS = ("web", "document", "unknown")
INJECTION = "injection"
# The labels that the ledger may spell out. One that a writer made up is free text.
FIXED_TAINTS = frozenset({*TAINTED_KINDS, INJECTION})

# Any scheme but a pointer's or a file's. Without a scheme, only what no file's path is mistaken for.
_URL = re.compile(
    r"(?:(?<![a-z0-9])(?!mn://|file://)[a-z0-9]++://"
    r"|(?<![\w./@-])(?:www\.|(?:[a-z0-9-]++\.)+(?:com|org|net|edu|gov|io)/))[^\s<>\"')\]]*",
    re.IGNORECASE,
)


def source_kind(
    claimed: SourceKind | None, source: str, in_person: bool, trusted: Sequence[str]
) -> SourceKind:
    if claimed != "document" and cites_the_web(source, trusted):
        return "web"
    if claimed in TAINTED_KINDS:
        return claimed
    if in_person:
        return "user"
    return "tool" if claimed == "tool" else "agent"


def own_taint(claimed: SourceKind | None, source: str, trusted: Sequence[str]) -> set[str]:
    """No claim takes `web` off text that cites the web."""
    taint: set[str] = {claimed} if claimed in TAINTED_KINDS else set()
    return taint | {"web"} if cites_the_web(source, trusted) else taint


def taint_label(words: str) -> str:
    return re.sub(r"[^a-z0-9:]+", "-", words.lower())[:40].strip("-") or "declared"


def in_fixed_words(taint: Iterable[str]) -> list[str]:
    return sorted({label if label in FIXED_TAINTS else "declared" for label in taint})


def cites_the_web(source: str, trusted: Sequence[str]) -> bool:
    return not all(is_trusted(url.rstrip(".,;"), trusted) for url in _URL.findall(source))


def is_trusted(url: str, trusted: Sequence[str]) -> bool:
    """Under a trusted prefix, which ends at a slash: `/acme` does not cover `/acme-evil` or `/acme/../x`."""
    path = re.split("[?#]", url)[0]
    if ".." in re.split(r"[/\\]", unquote(path)):
        return False
    return any(_as_folder(path).startswith(_as_folder(prefix)) for prefix in trusted)


def _as_folder(url: str) -> str:
    scheme, _, rest = (url if "://" in url else f"https://{url}").partition("://")
    host, _, path = rest.partition("/")
    return f"{scheme.lower()}://{host.lower()}/{path}".rstrip("/") + "/"
