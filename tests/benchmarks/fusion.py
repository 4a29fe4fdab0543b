"""Measures the fusion and its gate in memory, for tuning: `python -m tests.benchmarks.fusion DATA`.

Tune on the `dev` split, which is the default. `--set WORDS_WEIGHT=0.5,0.7` tries other values of a constant.
"""

import argparse
import hashlib
import json
import random
from collections import Counter, defaultdict
from pathlib import Path
from statistics import mean
from unittest.mock import patch

import numpy as np

from gateway.settings import DEFAULT_MODEL
from tenants.recall import fusion
from tenants.recall.words import query_terms, terms
from tests.benchmarks import judged
from tests.support import models
from tests.support.gateways import run

K1, B = 1.2, 0.75
EACH_SIDE = 50
SMALL_VAULTS = (3, 30, 300)


class Searched:
    """Notes, ready to be scored by words and by meaning."""

    def __init__(self, counts, passages):
        self.counts = counts
        self.vectors = np.concatenate(passages)
        self.starts = np.cumsum([0, *map(len, passages)])[:-1]
        lengths = np.array([counted.total() for counted in counts])
        self.damping = K1 * (1 - B + B * lengths / lengths.mean())
        self.postings = defaultdict(list)
        for note, counted in enumerate(counts):
            for term, times in counted.items():
                self.postings[term].append((note, times))

    def candidates(self, query, vector):
        having = {term: len(self.postings[term]) for term in query_terms(query)}
        asked = fusion.weigh(query, having, len(self.counts))
        bm25 = np.zeros(len(self.counts))
        for term in filter(having.get, having):
            notes, times = np.array(self.postings[term]).T
            bm25[notes] += asked.idf[term] * times * (K1 + 1) / (times + self.damping[notes])
        cosines = np.maximum.reduceat(self.vectors @ vector, self.starts)
        by_words = [note for note in np.argsort(-bm25)[:EACH_SIDE] if bm25[note]]
        found = {
            int(note): fusion.Candidate(
                float(bm25[note]),
                [term for term in having if term in self.counts[note]],
                float(cosines[note]),
            )
            for note in [*by_words, *np.argsort(-cosines)[:EACH_SIDE]]
        }
        return (query, having, len(self.counts)), found


def embedded(embedder, collection, cache):
    """The vectors of each note's passages, and of each query."""

    if embedder is None:
        return [[np.zeros(1)]] * len(collection.notes), [np.zeros(1)] * len(collection.queries)

    def cached(texts, make):
        file = cache / f"{hashlib.sha256(json.dumps([embedder.name, texts]).encode()).hexdigest()[:16]}.npz"
        if not file.exists():
            made = run(make(texts))
            cache.mkdir(parents=True, exist_ok=True)
            np.savez(file, vectors=np.concatenate(made), ends=np.cumsum([len(rows) for rows in made]))
        with np.load(file) as stored:
            return np.split(stored["vectors"], stored["ends"][:-1])

    async def notes(texts):
        return [[passage.vector for passage in note] for note in await embedder.notes(texts)]

    async def queries(texts):
        return [[await embedder.query(text)] for text in texts]

    passages = cached([(note["title"], note["body"]) for note in collection.notes], notes)
    return passages, [rows[0] for rows in cached(collection.queries, queries)]


def cases(collection, passages, queries, strangers):
    """The candidates for its own queries and for those of others: in the whole, and in small vaults."""
    counts = [Counter(terms(note["title"]) * 2 + terms(note["body"])) for note in collection.notes]
    whole, chance = Searched(counts, passages), random.Random(0)
    small = {size: ([], []) for size in SMALL_VAULTS}
    for size, (own, off) in small.items():
        # Each vault has one answer to each of three queries, among notes drawn by chance.
        for _ in range(30):
            asked = chance.sample(range(len(queries)), 3)
            notes = [chance.choice(list(collection.relevant[query])) for query in asked]
            notes += chance.sample(range(len(counts)), min(size - 3, len(counts)))
            vault = Searched([counts[note] for note in notes], [passages[note] for note in notes])
            own += [(place, vault.candidates(*queries[query])) for place, query in enumerate(asked)]
            off += [vault.candidates(*query) for query in chance.sample(strangers, min(10, len(strangers)))]
    return [whole.candidates(*q) for q in queries], [whole.candidates(*q) for q in strangers], small


def ranking(case, calibration, gated=True):
    query, found = case
    fused = dict(
        zip(found, fusion.fuse(fusion.weigh(*query), list(found.values()), calibration), strict=True)
    )
    return sorted((note for note in found if fused[note].answers or not gated), key=lambda n: -fused[n].score)


def report(collections, prepared, calibration):
    def ranked_by(own, side):
        return [
            sorted((n for n in found if side(found[n])), key=lambda n: -side(found[n])) for _, found in own
        ]

    def empty(off):
        return 100 * mean(not ranking(case, calibration) for case in off) if off else float("nan")

    heads = ["words", "meaning", "fused", "gated", "off-topic", *(f"{n}: served" for n in SMALL_VAULTS)]
    heads += [f"{size}: empty" for size in SMALL_VAULTS]
    rows = {}
    for collection, (own, off, small) in zip(collections, prepared, strict=True):
        rows[collection.name] = [
            collection.score(ranked_by(own, lambda candidate: candidate.bm25)),
            collection.score(ranked_by(own, lambda candidate: candidate.cosine)),
            collection.score([ranking(case, calibration, gated=False) for case in own]),
            collection.score([ranking(case, calibration) for case in own]),
            empty(off),
            *(100 * mean(at in ranking(case, calibration) for at, case in on) for on, _ in small.values()),
            *(empty(strange) for _, strange in small.values()),
        ]
    rows["mean"] = [mean(column) for column in zip(*rows.values(), strict=True)]
    print(" " * 10 + "".join(f"{head:>12}" for head in heads))
    for name, figures in rows.items():
        print(f"{name:10}" + "".join(f"{figure:12.1f}" for figure in figures), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds retrieval/, in the BEIR layout")
    parser.add_argument("--split", default="dev")
    parser.add_argument("--model", default=DEFAULT_MODEL, help="or `off`")
    parser.add_argument("--only", nargs="+", metavar="COLLECTION")
    parser.add_argument("--cache", type=Path, default=Path(".tools/vectors"))
    parser.add_argument("--set", action="append", default=[], metavar="CONSTANT=VALUE,…")
    options = parser.parse_args()
    collections = judged.collections(options.data, options.split)
    if not (collections := [each for each in collections if each.name in (options.only or [each.name])]):
        parser.error(f"{options.data} has no retrieval/*/qrels/{options.split}.tsv")
    embedder = None if options.model == "off" else models.embedder(options.model)
    calibration = embedder and embedder.calibration
    vectors = {each.name: embedded(embedder, each, options.cache) for each in collections}
    queries = {each.name: list(zip(each.queries, vectors[each.name][1], strict=True)) for each in collections}
    prepared = []
    for each in collections:
        strangers = [query for name, theirs in queries.items() if name != each.name for query in theirs]
        prepared.append(cases(each, vectors[each.name][0], queries[each.name], strangers))
    print(embedder.name if embedder else "Words alone", calibration or "")
    report(collections, prepared, calibration)
    for name, _, values in (setting.partition("=") for setting in options.set):
        for value in values.split(","):
            print(f"\n{name} = {value}")
            with patch.object(fusion, name, float(value)):
                report(collections, prepared, calibration)


if __name__ == "__main__":
    main()
