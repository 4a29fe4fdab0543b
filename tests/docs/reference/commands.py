"""The page of commands, from what `--help` prints."""

import inspect
import re

from gateway.cli.main import sections
from tests.docs.reference.markdown import literal, opening, prose, table
from tests.support.commands import COMMANDS


def blocks():
    yield opening(
        "Commands",
        "the help of the commands in gateway/cli/",
        "`keepgate COMMAND --help` prints the same. [cli.md](../cli.md) covers signing in, output and exit "
        "codes.",
    )
    shown = {words: command for words, command in COMMANDS.items() if words and not command.hidden}
    for heading, names in sections().items():
        rows = [[f"[`{name}`](#{name})", _paragraphs(shown[name,])[0]] for name in names]
        yield table([heading, ""], rows)
    for words, command in shown.items():
        yield f"{'#' * (len(words) + 1)} `{' '.join(words)}`"
        yield from _paragraphs(command)
        context = command.context_class(command)
        records = filter(None, (parameter.get_help_record(context) for parameter in command.params))
        yield table(["Takes", "Meaning"], [_row(*record) for record in records])
        if not hasattr(command, "commands") or command.params:
            examples = [line.strip() for line in command.epilog.partition("\b\n")[2].splitlines()]
            yield "\n".join(["```sh", *examples, "```"])


def _paragraphs(command):
    return [prose(each.replace("\b", "")) for each in inspect.cleandoc(command.help).split("\n\n")]


def _row(typed, meaning):
    """`--help` gives Python's types, such as `<list[str]>`."""
    name, kind = re.fullmatch(r"(.*?)(?: <([^|]*)>)?", typed).groups()
    if not name.startswith("-") or name.startswith("-- "):
        several = "..." if (kind or "").startswith("list") and not name.endswith("...") else ""
        return [literal(name.upper() + several), prose(meaning)]
    value = {"int": " N", "float": " N", "path": " PATH"}.get(kind.split()[0], " TEXT") if kind else ""
    return [literal(name + value), prose(meaning)]
