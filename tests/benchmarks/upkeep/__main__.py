"""What upkeep finds in real documents with seeded faults, and how its time grows: `make bench-upkeep`."""

import argparse
import json
import time
from collections import Counter
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import asyncpg
from anyio.from_thread import start_blocking_portal

from tenants.notes.similarity import fingerprint
from tests.benchmarks import corpus, stand
from tests.benchmarks.meters import cpu_seconds
from tests.benchmarks.options import parse_with_files
from tests.benchmarks.upkeep import seeded
from tests.benchmarks.work import say
from tests.support.gateways import run
from tests.support.upkeep import dream, report

WITHOUT_VECTORS = {"KEEPGATE_EMBEDDING_MODEL": "off"}


@contextmanager
def scratch():
    with TemporaryDirectory(prefix="keepgate-upkeep-") as name, start_blocking_portal() as portal:
        Path(name).chmod(0o755)
        with stand.opened(Path(name), portal, WITHOUT_VECTORS) as running:
            yield running


def fill(company, notes):
    """Rows of `notes` alone, copied from one real import: a survey reads no index of words or bands."""
    first = stand.imported(company.person("importer", stand.EVERYTHING), [(0, notes[0])])[0]

    async def copy():
        connection = await asyncpg.connect(company.installation.owner_url)
        model = dict(await connection.fetchrow("SELECT * FROM notes WHERE id = $1", first))

        def rows():
            for number, note in enumerate(notes[1:], 1):
                own = {name: note[name] for name in ("title", "body")} | {"handle": f"{number:08x}"}
                own |= {
                    "id": f"{first[:8]}-note-{number:08x}",
                    "fingerprint": fingerprint(note["title"], note["body"]),
                }
                own |= {
                    "written_at": model["written_at"] + timedelta(microseconds=number),
                    "import_key": None,
                }
                yield tuple((model | own).values())

        await connection.copy_records_to_table("notes", records=rows(), columns=list(model))
        await connection.execute("ANALYZE notes")
        await connection.close()

    run(copy())


def accuracy(documents, seeds):
    with scratch() as running:
        runs = [seeded.measure(running.company(f"seed{n}"), documents, n) for n in range(1, seeds + 1)]
    put, caught = (sum((getattr(one, name) for one in runs), Counter()) for name in ("seeded", "caught"))
    print(
        "\n| Seed | Notes | Recall | Precision | Stale named | Secrets named | Score | Kept | Rolled back |"
    )
    print("|---|---|---|---|---|---|---|---|---|")
    for number, one in enumerate(runs, 1):
        shares = (f"{x:.0%}" for x in (one.recall, one.precision, one.stale_named, one.secrets_named))
        back = f"{one.rolled_back}, {'byte for byte' if one.restored_exactly else 'NOT AS IT WAS'}"
        print("|", " | ".join(map(str, [number, one.notes, *shares, one.before, one.after, back])), "|")
    print("\n| Copy | Found |\n|---|---|")
    for way in seeded.WAYS:
        print(f"| {way} | {caught[way]} of {put[way]} |")
    print("\nWrongly proposed:", wrong := [pair for one in runs for pair in one.wrong_pairs])
    return {"seeded": put, "found": caught, "wrong": wrong}


def growth(data, sizes):
    """In one partition, the hardest case for finding duplicates."""
    rows = []
    for size in sizes:
        with scratch() as running:
            say(f"Filling a vault with {size:,} notes")
            fill(company := running.company("bench"), corpus.build(data, size, 0).kept)
            keeper = company.person("dana", stand.EVERYTHING)
            for name, step in (("eval", report), ("dream", dream)):
                say(f"{name} on {size:,} notes")
                began, used = time.monotonic(), cpu_seconds(running.gateway.process.pid)
                found = step(keeper)
                took = {
                    "seconds": time.monotonic() - began,
                    "cpu": cpu_seconds(running.gateway.process.pid) - used,
                }
                say(f"It took {took['seconds']:.1f} s, and {took['cpu']:.1f} s of the gateway's CPU")
                rows.append(
                    {"step": name, "notes": size, **took, "proposals": len(found.get("proposals", ()))}
                )
    print("\n| Step | Notes | Seconds | Ratio | Gateway's CPU seconds | Ratio | Proposals |")
    print("|---|---|---|---|---|---|---|")
    for row in rows:
        first = next(each for each in rows if each["step"] == row["step"])
        times = (f"{row[key]:.1f} | {row[key] / first[key]:.1f}" for key in ("seconds", "cpu"))
        print(f"| {row['step']} | {row['notes']:,} |", " | ".join(times), f"| {row['proposals']} |")
    return rows


def main():
    parser = argparse.ArgumentParser(prog="make bench-upkeep", description=__doc__)
    add, usual = parser.add_argument, " (default: %(default)s)"
    add("--seeds", type=int, default=5, help="how often to seed the documents" + usual)
    add("--notes", type=int, nargs="*", default=[10_000, 100_000], help="the vaults to time" + usual)
    options, results = parse_with_files(parser), {}
    if not (documents := options.data / "team-docs").is_dir():
        say(f"There is no {documents}, so accuracy is not measured.")
    elif options.seeds:
        results["accuracy"] = accuracy(documents, options.seeds)
    if options.notes:
        results["growth"] = growth(options.data, options.notes)
    if options.json:
        options.json.write_text(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
