"""A project's name, `owner/name`, from the git remote, so that every clone agrees on it."""

import os
import re
import subprocess
from pathlib import Path
from urllib.parse import unquote

_GIT_SECONDS = 1.5
_NAME_CHARACTERS = 200
_PREFERRED = ("origin", "upstream")
_URL = re.compile(r"(?!file:)[a-z][a-z0-9+.-]*://([^/]*)/([^?#]*).*", re.IGNORECASE)
# One letter before the colon is a drive.
_SCP = re.compile(r"((?:[^/\\@]+@)?(?:\[[^\]]+\]|[^/\\:]{2,})):(?!//)(.*)")
# Set inside a git hook, where they name another repository than the folder's.
_OF_A_REPOSITORY = re.compile(r"GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY|PREFIX|NAMESPACE)")


def project_of(folder: Path) -> str | None:
    """None outside a repository, without git, and where no remote is on another machine."""
    remotes: dict[str, str] = {}
    for setting in git(folder, "config", "--null", "--get-regexp", r"^remote\..*\.url$").split("\0"):
        key, _, url = setting.partition("\n")
        remotes.setdefault(key.removeprefix("remote.").removesuffix(".url"), url)
    names = (named_by(remotes.get(remote, "")) for remote in (*_PREFERRED, *sorted(remotes)))
    return next(filter(None, names), None)


def named_by(remote: str) -> str | None:
    """The last two steps of the path, which are the part that a host's SSH and HTTPS addresses share."""
    found = _URL.fullmatch(remote.strip()) or _SCP.fullmatch(remote.strip())
    if found is None:
        return None
    steps = [step for step in unquote(found[2]).lower().split("/") if step]
    if "_git" in steps[:-1]:
        # Azure Repos has this step over HTTPS alone, and leaves out a project named like its repository.
        short = len(steps) == (3 if found[1].lower().endswith("dev.azure.com") else 2)
        steps = [steps[-1] if short else steps[steps.index("_git") - 1], steps[-1]]
    if steps:
        steps[-1] = steps[-1].removesuffix(".git")
    plain = (re.sub(r"[^\w.-]+", "-", step).strip("-") for step in steps[-2:])
    return "/".join(filter(None, plain)).lstrip("./-")[:_NAME_CHARACTERS].rstrip("/") or None


def git(folder: Path, *words: str) -> str:
    """What git prints, or nothing if it fails."""
    try:
        done = subprocess.run(
            # A repository's own configuration can name a program to run as its file monitor.
            ["git", "--no-optional-locks", "-c", "core.fsmonitor=", "-C", str(folder), *words],
            env=git_environment(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_GIT_SECONDS,
        )
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return ""
    return done.stdout.decode(errors="replace") if done.returncode == 0 else ""


def git_environment() -> dict[str, str]:
    """Ours, without the settings that hold our token or that name a repository."""
    return {
        name: value
        for name, value in os.environ.items()
        if not (name.startswith("KEEPGATE_") or _OF_A_REPOSITORY.fullmatch(name))
    }
