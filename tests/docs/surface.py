"""The names that programs depend on: as the code has them now, and as surface.txt promises them.

Both are a map from a thing, such as `command yes`, to the names within it, such as `--all`.
"""

import inspect
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

from gateway.api.app import build_api
from gateway.client.mcp_clients import CLIENTS
from gateway.client.narrowing import OPTIONS
from gateway.mcp.tools import BY_NAME
from gateway.settings import Settings, variable
from tenants.directory.config import Config
from tests.docs.reference import chart
from tests.support.commands import COMMANDS

FILE = Path(__file__).with_suffix(".txt")
HEAD = "# Keepgate's public names. `make docs` adds new ones. None is ever taken out or renamed.\n"
MODULES = ("keepgate", "keepgate.langgraph", "keepgate.mem0")


def promised():
    lines = (line.partition(":") for line in FILE.read_text(encoding="utf-8").splitlines()[1:])
    return {thing: set(names.split()) for thing, _, names in lines}


def current():
    kinds = (_tools(), _routes(), _commands(), _configuration(), _python())
    return {thing: set(names) for kind in kinds for thing, names in kind}


def beyond(these, others):
    """What the first has and the second lacks, a line for each thing."""
    return [
        _line(thing, names - others.get(thing, set()))
        for thing, names in sorted(these.items())
        if thing not in others or names - others[thing]
    ]


def add_new_names():
    before, now = promised(), current()
    both = {thing: before.get(thing, set()) | now.get(thing, set()) for thing in before | now}
    FILE.write_text(HEAD + "".join(f"{line}\n" for line in beyond(both, {})), encoding="utf-8")


def _line(thing, names):
    return " ".join([f"{thing}:", *sorted(names)])


def _tools():
    yield "connection", OPTIONS
    for name, tool in BY_NAME.items():
        yield f"tool {name}", _fields(tool.listing.input_schema)
        if result := tool.listing.output_schema:
            yield f"tool {name} gives", _fields(result)


def _routes():
    """Each is under /api/v1, and all but the first under /tenants/{tenant} there."""
    document = build_api(SimpleNamespace(public_url="")).openapi()
    for path, methods in document["paths"].items():
        for method, route in methods.items():
            name = f"route {path.removeprefix('/tenants/{tenant}')} {method.upper()}"
            query = [each["name"] for each in route.get("parameters", ()) if each["in"] == "query"]
            yield name, [*query, *_fields(_json(route.get("requestBody")), document, depth=2)]
            answer = next(each for status, each in route["responses"].items() if status.startswith("2"))
            if fields := _fields(_json(answer), document, depth=2):
                yield f"{name} gives", fields


def _json(message):
    return (message or {}).get("content", {}).get("application/json", {}).get("schema", {})


def _commands():
    yield "client", CLIENTS
    for words, command in COMMANDS.items():
        options = [each for each in command.params if each.param_type_name == "option"]
        flags = [flag for each in options for flag in (*each.opts, *each.secondary_opts)]
        yield " ".join(["command keepgate", *words]), flags


def _configuration():
    for name in Settings.model_fields:
        yield f"setting {variable(name)}", ()
    for kind, schema in (("config", Config.model_json_schema()), ("chart", chart.SCHEMA)):
        for key, inner in schema["properties"].items():
            yield f"{kind} {key}", _fields(inner, schema)


def _python():
    for module in map(import_module, MODULES):
        for name in module.__all__:
            yield f"python {module.__name__}.{name}", _members(getattr(module, name))


def _members(exported):
    if inspect.isfunction(exported):
        return _parameters("", exported)
    names = []
    for own in (each for each in exported.__mro__ if each.__module__.startswith(("gateway.", "tenants."))):
        names += [name for name in inspect.get_annotations(own) if name[0] != "_"]
        for name in vars(own):
            if name[0] != "_" or (name == "__init__" and not hasattr(own, "__dataclass_fields__")):
                names += [name, *_parameters(name, getattr(exported, name))]
    return names


def _parameters(name, member):
    if not inspect.isroutine(member):
        return []
    named = (each for each in inspect.signature(member).parameters.values() if each.name != "self")
    return [f"{name}({p.name})" for p in named if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]


def _fields(schema, document=None, depth=6):
    """The dotted paths in a JSON Schema. A list or a map of objects counts as one of them."""
    if not isinstance(schema, dict) or not depth:
        return set()
    document = document or schema
    if target := schema.get("$ref"):
        schema = document
        for step in target.split("/")[1:]:
            schema = schema[step]
    alike = [schema.get("items"), schema.get("additionalProperties"), *schema.get("anyOf", ())]
    found = {path for each in alike for path in _fields(each, document, depth)}
    for name, inner in schema.get("properties", {}).items():
        found |= {name, *(f"{name}.{path}" for path in _fields(inner, document, depth - 1))}
    return found
