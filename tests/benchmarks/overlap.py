"""How often inferred parents catch a lifted sentence, and how often they link two documents.

Run as `python -m tests.benchmarks.overlap FOLDER`, on a folder of markdown files.
"""

import random
import re
import sys
import time
from contextlib import suppress
from pathlib import Path

from tenants.errors import Invalid
from tenants.importers.files import markdown_files
from tenants.importers.markdown import read_markdown
from tenants.notes import overlap

SENTENCES_PER_FILE = 5
FILLERS = ("basically", "team", "remember", "usually", "simply", "note", "really", "today")


def reworded(share):
    """Drops, replaces or adds a word, or changes its ending, at this share of a sentence's places."""

    def reword(words, chance):
        words = list(words)
        for place in chance.sample(range(len(words)), max(1, round(len(words) * share))):
            word, other = words[place], chance.choice(FILLERS)
            words[place] = chance.choice(["", other, f"{other} {word}", f"{word.strip('.,')}s"])
        return words

    return reword


def turned(words, _):
    return words[len(words) // 2 :] + words[: len(words) // 2]


CHANGES = {
    "word for word": lambda words, _: words,
    "halves swapped": turned,
    "10% of words changed": reworded(0.1),
    "20% of words changed": reworded(0.2),
    "halves swapped and 20% changed": lambda words, chance: turned(reworded(0.2)(words, chance), chance),
    "40% of words changed": reworded(0.4),
}


def sentences(body):
    """Prose of at least eight words. They are cut more simply than the measure cuts them."""
    found = (part for block in body.split("\n\n") for part in re.split(r"(?<=\.)\s", block))
    return [words for part in found if len(words := part.split()) >= 8 and part.strip()[0].isalpha()]


def documents(folder):
    found = {}
    for path in markdown_files(folder):
        with suppress(Invalid):
            document = read_markdown(path)
            found[path.relative_to(folder)] = (document.title, document.parts[0])
    return found


def catch_rates(files, seed=1):
    """A sentence of one file is changed and put amid a file of another folder, which does not overlap it."""
    chance, caught, tried = random.Random(seed), dict.fromkeys(CHANGES, 0), 0
    for path, (title, body) in files.items():
        source, lines = overlap.passages([title, body]), sentences(body)
        hosts = [text[:1200] for other, (_, text) in files.items() if other.parts[0] != path.parts[0]]
        for words in chance.sample(lines, min(SENTENCES_PER_FILE, len(lines))):
            host = chance.choice(hosts)
            if not overlap.Text([host]).repeats(source):
                tried += 1
                for name, change in CHANGES.items():
                    planted = f"{host[:600]} {' '.join(change(words, chance))} {host[600:]}"
                    caught[name] += overlap.Text([planted]).repeats(source)
    return tried, {name: count / tried for name, count in caught.items()}


def links(files):
    """For every ordered pair of files, by kind of pair: how many there are, and how many are linked."""
    sources = {path: overlap.passages(texts) for path, texts in files.items()}
    runs = {path: _runs(" ".join(texts)) for path, texts in files.items()}
    counts = {}
    for path, texts in files.items():
        new = overlap.Text(texts)
        for other in files.keys() - {path}:
            if path.parts[0] != other.parts[0]:
                kind = "different teams"
            else:
                kind = (
                    "one team, eight words in a row shared" if runs[path] & runs[other] else "one team, other"
                )
            pairs, linked = counts.get(kind, (0, 0))
            counts[kind] = (pairs + 1, linked + new.repeats(sources[other]))
    return counts


def _runs(text):
    words = re.findall(r"\w+", text.lower())
    return set(zip(*(words[start:] for start in range(8)), strict=False))


def main(folder):
    files = documents(Path(folder))
    tried, rates = catch_rates(files)
    print(f"{len(files)} files, {tried} lifted sentences")
    for name, rate in rates.items():
        print(f"  caught, {name}: {rate:.1%}")
    for kind, (pairs, linked) in sorted(links(files).items()):
        print(f"  linked, {kind}: {linked:,} of {pairs:,} pairs ({linked / pairs:.2%})")
    started = time.process_time()
    sources = [overlap.passages(texts) for texts in files.values()]
    read = time.process_time()
    for _, body in files.values():
        new = overlap.Text([body[:1000]])
        for source in sources:
            new.repeats(source)
    each = (time.process_time() - read) / len(files)
    print(
        f"  CPU: {(read - started) * 1000:.0f} ms to read all, {each * 1000:.1f} ms to compare 1 KB with all"
    )


if __name__ == "__main__":
    main(sys.argv[1])
