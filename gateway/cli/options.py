"""The arguments and options that several commands take, so that each is spelt and read alike."""

from typing import Annotated, Any

import typer

from tenants.errors import Invalid


def split(values: list[str] | None) -> list[str]:
    return [word.strip() for value in values or () for word in value.split(",") if word.strip()]


def _named(option: typer.CallbackParam, values: list[str] | None) -> list[str]:
    # With none, a command takes all of them, which an unset variable in a script must not bring about.
    if not all(split([value]) for value in values or ()):
        raise Invalid(f"{option.opts[0]} is empty. Name a partition, or leave it out.")
    return split(values)


def partitions_option(*flags: str, about: str) -> Any:
    """It may be repeated, or take several names with commas."""
    return typer.Option(*flags, metavar="P", callback=_named, help=about)


NoteId = Annotated[str, typer.Argument(metavar="ID", help="An id or a handle.")]
NoteIds = Annotated[list[str], typer.Argument(metavar="ID", help="Ids or handles.")]
Partition = Annotated[str, typer.Option("--partition", "-p", metavar="P", help="Such as dev.")]
Store = Annotated[str, typer.Option("--store", "-s", metavar="S", help="A folder of it, such as decisions.")]
Partitions = Annotated[
    list[str] | None, partitions_option("--partition", "-p", about="Only these partitions.")
]
Project = Annotated[str | None, typer.Option(metavar="NAME", help="The project, such as acme/booking.")]
Tags = Annotated[list[str] | None, typer.Option("--tag", "--tags", help="A tag, or several with commas.")]
Limit = Annotated[int, typer.Option(min=0, help="How many of the newest; 0 for all.")]
