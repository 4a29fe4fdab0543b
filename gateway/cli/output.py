"""Printing. Whatever a note holds reaches the terminal as text, never as an escape or as markup."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated

import typer

from gateway.unseen import spelt_out

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def visible(text: str) -> str:
    return spelt_out(text.replace("\r\n", "\n"), lambda unseen: unseen.encode("unicode_escape").decode())


def one_line(text: object) -> str:
    return visible(re.sub(r"[\n\t]+", " ", str(text).replace("\r\n", "\n")))


def say(text: str = "") -> None:
    print(visible(text))


def warn(text: str) -> None:
    print(visible(text), file=sys.stderr)


def print_json(value: object) -> None:
    text = json.dumps(value, ensure_ascii=False, indent=2)
    print(spelt_out(text, lambda unseen: json.dumps(unseen)[1:-1].replace("\x7f", "\\u007f")))


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Nothing is cut or wrapped, so that an id can be copied and the output can be searched."""
    from rich.cells import cell_len

    cells = [list(headings), *([one_line(cell) for cell in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print(
            "  ".join(
                cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)
            ).rstrip()
        )


def moment(timestamp: str) -> str:
    """One of the API's times, to the second."""
    return f"{timestamp[:19]}Z"


@contextmanager
def progress(what: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """A bar on a terminal, and nothing elsewhere. Call what it yields with the number done so far."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(what, total=total)
        yield lambda done: bar.update(task, completed=done)


def example(*lines: str) -> str:
    return "Example:\n\n\b\n" + "\n".join(f"  {line}" for line in lines)


def group(app: typer.Typer, name: str, about: str, shown: str) -> typer.Typer:
    """A command that holds others, with `shown` as its example."""
    commands = typer.Typer(no_args_is_help=True, rich_markup_mode=None)
    app.add_typer(commands, name=name, help=about, epilog=example(shown))
    return commands
