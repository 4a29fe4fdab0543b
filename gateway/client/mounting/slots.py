"""The files of one client that can hold something of ours, in a project or among a user's own."""

from dataclasses import dataclass
from typing import Literal

from gateway.client.hooks import wiring
from gateway.client.mcp_clients import Client
from gateway.client.mounting.pieces import Block, Hooks, Piece, Script, Server
from gateway.client.places import Place, at

Scope = Literal["here", "user"]
Kind = Literal["server", "instructions", "hooks"]

HOST_OF = {host.client: name for name, host in wiring.HOSTS.items()}


@dataclass(frozen=True, slots=True)
class Slot:
    kind: Kind
    place: Place
    piece: Piece


def slots(client: Client, scope: Scope) -> dict[Kind, Slot]:
    files, found = client.here if scope == "here" else client.user, []
    if files.servers:
        is_toml = files.servers.reads[0].endswith(".toml")
        found.append(Slot("server", files.servers, Server(client.shape, is_toml)))
    if files.instructions:
        found.append(Slot("instructions", files.instructions, Block()))
    if name := HOST_OF.get(client.name):
        host = wiring.HOSTS[name]
        place = at(host.project_file if scope == "here" else host.user_file)
        found.append(Slot("hooks", place, Script(name) if host.script else Hooks()))
    return {slot.kind: slot for slot in found}
