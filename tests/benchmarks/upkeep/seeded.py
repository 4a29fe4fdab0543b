"""Real documents with faults put in, and how many of them `eval` and a light dream find.

Only a seeded copy and its original count as duplicates. Every other pair that a dream proposes is a miss.
"""

import random
import re
from collections import Counter
from dataclasses import dataclass
from itertools import combinations, cycle

from tenants.importers.files import markdown_files
from tenants.importers.markdown import read_markdown
from tests.support.rollbacks import roll_back
from tests.support.upkeep import age, dream, keep_all, named, report

COPIES, STALE, SECRETS = 48, 15, 6
_SHORTEST = 200
_ADDED = "\n\nWe went through this again after the last review, and the on-call team agreed to follow it."
_LEAKS = (
    "Connect with postgres://app:{}@db.internal/app to look.",
    'Set password = "{}" in the exporter\'s file.',
)


def _reworded(share):
    def change(chance, title, body, _):
        words = re.findall(r"[a-z]{3,}", body)

        def swap(word):
            return chance.choice(words) if chance.random() < share else word[0]

        return title, re.sub(r"\b[a-z]{3,}\b", swap, body)

    return change


def _shortened(chance, title, body, _):
    blocks = body.split("\n\n")
    start = chance.randrange(len(blocks))
    return f"{title} (short)", "\n\n".join(
        blocks[:start] + blocks[start + max(1, len(blocks) // 5) :]
    ) or body


def _reordered(chance, title, body, _):
    blocks = body.split("\n\n")
    return f"{title}, revised", "\n\n".join(chance.sample(blocks, len(blocks)))


WAYS = {
    "copied": lambda _, title, body, __: (f"Copy of {title}", body),
    "retitled": lambda _, __, body, opening: (opening, body),
    "5% of words replaced": _reworded(0.05),
    "15% of words replaced": _reworded(0.15),
    "a fifth cut": _shortened,
    "a paragraph added": lambda _, title, body, __: (title, body + _ADDED),
    "paragraphs shuffled": _reordered,
    "markup stripped": lambda _, title, body, __: (
        title.lower(),
        re.sub(r"[#*`>\[\]|]|\(http\S+\)", "", body),
    ),
}


@dataclass(frozen=True)
class Found:
    notes: int
    # By way of copying: how many were seeded, and how many proposed with their original.
    seeded: Counter
    caught: Counter
    wrong_pairs: list
    duplicates_named: float
    stale_named: float
    secrets_named: float
    before: float
    after: float
    rolled_back: float
    restored_exactly: bool

    @property
    def recall(self):
        return self.caught.total() / self.seeded.total()

    @property
    def precision(self):
        return self.caught.total() / (self.caught.total() + len(self.wrong_pairs))


def measure(company, folder, seed):
    """All in one partition, so that every document can be mistaken for every other."""
    chance, keeper = random.Random(seed), company.person("lee")
    documents = [read_markdown(path) for path in markdown_files(folder) if "licences" not in path.parts]
    texts = [(d.title + f" ({n})" * bool(n), part) for d in documents for n, part in enumerate(d.parts)]
    kept = {id_: text for id_, text in _imported(keeper, "original", texts) if id_}
    fit = [id_ for id_, (_, body) in kept.items() if _SHORTEST <= len(body) < 60_000]
    chosen = chance.sample(fit, COPIES + STALE)
    ways = dict(zip(chosen[:COPIES], cycle(WAYS)))
    copies = [WAYS[way](chance, *kept[id_], _opening(kept[id_][1])) for id_, way in ways.items()]
    made = zip(ways, _imported(keeper, "copy", copies), strict=True)
    # The gateway itself turns away a copy that has come out the same.
    pairs = {frozenset((old[-8:], new[-8:])): ways[old] for old, (new, _) in made if new and new != old}
    age(company, stale := chosen[COPIES:], 400)
    leaked = [_leak(keeper, chance, number) for number in range(SECRETS)]

    before, vault = report(keeper, scope=["dev"]), _vault(company)
    run = dream(keeper, scope=["dev"])
    proposed = {frozenset(pair) for each in run["proposals"] for pair in combinations(each["sources"], 2)}
    keep_all(keeper, run)
    after = report(keeper, scope=["dev"])
    while roll_back(keeper, run=run["run"])["remaining"]:
        pass

    titles = {id_[-8:]: title for id_, (title, _) in kept.items()}
    duplicates = {id_[-8:] for id_ in named(before, "duplicate")}
    return Found(
        notes=before["notes"],
        seeded=Counter(pairs.values()),
        caught=Counter(way for pair, way in pairs.items() if pair in proposed),
        wrong_pairs=[[titles.get(handle, "a copy") for handle in pair] for pair in proposed - pairs.keys()],
        duplicates_named=sum(not duplicates.isdisjoint(pair) for pair in pairs) / len(pairs),
        stale_named=len(named(before, "stale") & set(stale)) / STALE,
        secrets_named=len({id_[-8:] for id_ in named(before, "secret")} & set(leaked)) / SECRETS,
        before=before["score"],
        after=after["score"],
        rolled_back=report(keeper, scope=["dev"])["score"],
        restored_exactly=_vault(company) == vault,
    )


def _opening(body):
    """A title such as an agent might give: the first words of the first sentence."""
    prose = next((line for line in body.splitlines() if line[:1].isalpha()), body)
    return " ".join(prose.split()[:7])[:200]


def _imported(keeper, folder, texts):
    """Each text with its id, or with None if it did not become Memory."""
    place, rows = {"partition": "dev", "store": "knowledge"}, []
    items = [
        {"note": {"title": title, "body": body, **place}, "provenance": {"source": "import"}, "path": path}
        for path, (title, body) in ((f"{folder}/{n}.md", text) for n, text in enumerate(texts))
    ]
    for start in range(0, len(items), 20):
        rows += keeper.post("/imports", **place, keep=True, items=items[start : start + 20])
    return [
        (row["id"] if row.get("status") == "kept" else None, t) for row, t in zip(rows, texts, strict=True)
    ]


def _leak(keeper, chance, number):
    """Every other one is released into Memory, and the rest stay held."""
    body = _LEAKS[number // 2 % 2].format(f"Zq{chance.getrandbits(64):x}!")
    note = {"title": f"Access {number}", "body": body, "partition": "dev", "store": "knowledge"}
    handle = keeper.post("/notes", note=note, provenance={"source": "a chat"})["staged"][-8:]
    if number % 2:
        keeper.yes(handle)
    return handle


def _vault(company):
    """Each kept note's whole row, and its file."""
    rows = company.installation.sql(
        f"SELECT to_jsonb(notes)::text FROM notes WHERE tenant_id = '{company.id}' AND state = 'kept'"
        " ORDER BY handle"
    )
    return rows, {path: text for path, text in company.files().items() if path[0] != "_"}
