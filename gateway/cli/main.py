"""The `keepgate` command. Each command imports what it needs as it runs, so that the rest start quickly."""

import io
import itertools
import os
import sys
from types import ModuleType
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from gateway.cli import (
    access,
    activity,
    attack,
    auditing,
    backing_up,
    credentials,
    curating,
    doctor,
    erasing,
    exporting,
    hooking,
    importing,
    layers,
    mounting,
    notes,
    operating,
    policy,
    proxying,
    reindexing,
    review,
    rollback,
    rotating,
    signing_in,
    sitting,
    subject,
    tenant,
    trust,
    trying,
    upkeep,
    walls,
)
from gateway.cli.output import example, warn
from tenants.errors import KeepgateError

_SECTIONS: dict[str, tuple[ModuleType, ...]] = {
    "Try it": (trying,),
    "Connect, search and stage": (signing_in, mounting, doctor, hooking, notes, proxying),
    "Review and curate": (review, sitting, curating, layers, rollback, upkeep, importing, exporting),
    "Walls, policy, keys and trust": (tenant, walls, policy, credentials, trust, attack),
    "Activity, audit and privacy": (activity, auditing, access, erasing, subject),
    "Run a gateway": (operating, reindexing, backing_up, rotating),
}


def sections() -> dict[str, list[str]]:
    """The names of the commands under each heading of the help."""
    return {
        heading: [name for module in modules for name in typer.main.get_group(module.app).commands]
        for heading, modules in _SECTIONS.items()
    }


class _InSections(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for heading, names in sections().items():
            with formatter.section(heading):
                formatter.write_dl([(name, self.commands[name].get_short_help_str(200)) for name in names])


app = typer.Typer(
    cls=_InSections,
    help="Shared memory for a company's AI agents, which no agent can write on its own authority.",
    epilog=example("keepgate local"),
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    # A traceback's local variables would show tokens and note text.
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for module in itertools.chain(*_SECTIONS.values()):
    app.add_typer(module.app)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"keepgate {version('keepgate')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        try:
            app(prog_name="keepgate")
        finally:
            # At exit it would be too late to report a full disk.
            sys.stdout.flush()
    except KeepgateError as error:
        warn(f"keepgate: {error.message}")
        sys.exit(1)
    except BrokenPipeError:
        # Whoever was reading has enough, as `head` does.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except Exception as error:
        if os.environ.get("KEEPGATE_TRACEBACK"):
            raise
        warn(f"keepgate: {_unforeseen(error)}")
        sys.exit(1)


def _unforeseen(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename or 'The system refused'}: {error.strerror}."
    # Its own words are left out, since they can quote a token or a note.
    return f"Stopped by an unexpected {type(error).__name__}. Set KEEPGATE_TRACEBACK=1 to see where."
