"""What each host must be given for it to run `keepgate hook`: entries in a JSON file, or a script."""

import json
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# The host's own limit, which the hook's shorter ones leave unused.
_TIMEOUT_SECONDS = 10
_EVENTS = ("SessionStart", "UserPromptSubmit", "PreCompact", "Stop")
SCRIPT_MARK = "// Written by `keepgate mount`, which replaces it. `keepgate unmount` removes it."


@dataclass(frozen=True, slots=True)
class Host:
    # Its name to `mount`, and the agent name of its seat.
    client: str
    # From the project's root.
    project_file: str
    # As `places.expand` reads it.
    user_file: str
    # None where the file is JSON, and takes `entries`.
    script: str | None = None


HOSTS = {
    "claude": Host("claude-code", ".claude/settings.json", "CLAUDE/settings.json"),
    "codex": Host("codex", ".codex/hooks.json", "CODEX/hooks.json"),
    "opencode": Host(
        "opencode", ".opencode/plugins/keepgate.js", "XDG/opencode/plugins/keepgate.js", "opencode.js"
    ),
    "pi": Host("pi", ".pi/extensions/keepgate.ts", "PI/extensions/keepgate.ts", "pi.js"),
}


def entries(command: Sequence[str], capture: bool) -> dict[str, list[dict[str, Any]]]:
    """For Claude Code and Codex: what to append to each list under `hooks`."""
    run = {"type": "command", "command": shlex.join(command), "timeout": _TIMEOUT_SECONDS}
    found: dict[str, list[dict[str, Any]]] = {event: [{"hooks": [run]}] for event in _EVENTS}
    return found | ({"PostToolUse": [{"matcher": "Bash", "hooks": [run]}]} if capture else {})


def script(host: str, command: Sequence[str], capture: bool) -> str:
    """For OpenCode and pi: the whole file."""
    parts = (Path(__file__).with_name(str(name)) for name in ("call.js", HOSTS[host].script))
    settings = f"const COMMAND = {json.dumps(list(command))};\nconst CAPTURE = {json.dumps(capture)};\n"
    return "\n".join([f"{SCRIPT_MARK}\n{settings}", *(part.read_text("utf-8") for part in parts)])
