"""Runs Keepgate beside its peers on the same notes and queries. Exits 1 if a target is missed."""

import argparse
import json
import os
import platform
import re
import signal
import sys
import tempfile
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path

from anyio.from_thread import start_blocking_portal

from tests.benchmarks import growth, intake, quality, report, speed, targets, timing
from tests.benchmarks.options import parse_with_files
from tests.benchmarks.peers import PEERS
from tests.benchmarks.run import Run
from tests.benchmarks.work import Work

SECTIONS = {"quality": quality, "speed": speed, "growth": growth, "import": intake}
# magnemo takes 50 yeses in the chat a day, and each round gives one.
MOST_ROUNDS = 50 - timing.WARM_UP


def main():
    options = _options()
    # Like Ctrl-C, so that the servers are stopped and their folders removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with ExitStack() as stack:
        folder = options.work or Path(
            stack.enter_context(tempfile.TemporaryDirectory(prefix="keepgate-bench-"))
        )
        folder.mkdir(parents=True, exist_ok=True)
        run = Run(options, Work(folder.resolve()), stack.enter_context(start_blocking_portal()))
        results = _circumstances(run)
        for name in options.only:
            load = os.getloadavg()[0]
            if section := SECTIONS[name].measure(run):
                results[name] = section | {"load_before": load}
            results["missed"] = [target.name for target in targets.of(results) if not target.met]
            # After each section, so that a later one's failure loses nothing.
            if options.json:
                options.json.write_text(json.dumps(results, indent=2) + "\n")
    if not results.keys() & SECTIONS.keys():
        sys.exit("Nothing was measured. --data names the folder of public corpora that quality needs.")
    print(report.render(results))
    return 1 if results["missed"] else 0


def _circumstances(run):
    processor = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    packages = {name: version(name) for name in ("keepgate", "mcp", "onnxruntime")}
    return {
        "machine": {
            "system": f"{platform.system()} {platform.machine()}",
            "processor": processor[1] if processor else "an unnamed processor",
            "cores": os.cpu_count(),
            "gigabytes": os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30,
        },
        "versions": packages | {"Python": platform.python_version()},
        "model": run.embedder.name,
        "settings": {name: value for name, value in run.options.set.items() if not name.endswith("KEY")},
        "peers": {name: PEERS[name].facts for name in run.options.peers},
    }


def _options():
    parser = argparse.ArgumentParser("python -m tests.benchmarks", description=__doc__)
    usual = " (default: %(default)s)"
    add = parser.add_argument
    add("--work", type=Path, metavar="FOLDER", help="keeps peers, stores and vaults for the next run")
    add("--only", nargs="+", choices=SECTIONS, default=list(SECTIONS), help="the sections (default: all)")
    add("--peers", nargs="*", choices=PEERS, default=list(PEERS), help="with no name, none (default: all)")
    add("--split", choices=("test", "dev"), default="test", help="the labels; tune on dev" + usual)
    add("--notes", type=int, default=10_000, help="kept notes" + usual)
    add("--large", type=int, default=100_000, help="kept notes after growth" + usual)
    add("--imported", type=int, default=3000, help="notes to import" + usual)
    add("--rounds", type=int, default=40, help="timed calls of a tool" + usual)
    add("--set", nargs="+", default=[], metavar="NAME=VALUE", help="the gateway's environment variables")
    options = parse_with_files(parser)
    if sys.platform != "linux":
        parser.error("it reads memory from /proc, so it needs Linux")
    for name in ("notes", "large", "imported", "rounds"):
        if getattr(options, name) < 1:
            parser.error(f"--{name} must be at least 1")
    if options.rounds > MOST_ROUNDS and "speed" in options.only and "magnemo" in options.peers:
        parser.error(f"--rounds must be at most {MOST_ROUNDS}, since magnemo takes 50 yeses a day")
    if not all("=" in each for each in options.set):
        parser.error("--set takes NAME=VALUE, such as KEEPGATE_MODEL_THREADS=1")
    options.set = dict(each.split("=", 1) for each in options.set)
    return options


if __name__ == "__main__":
    sys.exit(main())
