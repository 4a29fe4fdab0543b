"""Committing an export to a git remote, from a clone of its own, with the user's git and credentials."""

import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Self

from gateway.client import mirror
from gateway.client.mirror import Changes, Fetched
from gateway.client.project import git_environment
from tenants.errors import Invalid, Misconfigured, Unavailable

ATTEMPTS = 3

_IDENTITY = {"user.name": "Keepgate", "user.email": "keepgate@localhost"}


@dataclass(frozen=True)
class Remote:
    url: str
    branch: str | None
    # Within the repository.
    folder: PurePosixPath

    @classmethod
    def parse(cls, url: str, branch: str | None, folder: str) -> Self:
        if not shutil.which("git"):
            raise Misconfigured("--git needs git, which is not on PATH. Install it, or use --out.")
        within = PurePosixPath(folder.replace("\\", "/").strip("/"))
        if any(step.lower() in ("..", ".git") for step in within.parts):
            raise Invalid("--path is a folder within the repository, such as docs/memory.")
        if branch is not None and _run(None, "check-ref-format", f"refs/heads/{branch}").returncode:
            raise Invalid("--branch is not a name that git accepts. Give one such as main.")
        return cls(url, branch, within)

    def commit(self, fetched: Fetched) -> tuple[Changes, str | None]:
        """What changed, and the commit if anything did. It never forces a push."""
        for attempt in range(1, ATTEMPTS + 1):
            with TemporaryDirectory(prefix="keepgate-export-") as scratch:
                clone = Path(scratch)
                branch = self._clone(clone)
                changes, commit = self._commit(clone, fetched)
                try:
                    if commit:
                        _git(clone, "push", "--quiet", "origin", f"HEAD:{branch}")
                    break
                except Unavailable:
                    # If someone pushed meanwhile, start again from their commit.
                    if attempt == ATTEMPTS or self._tip(branch) in ("", _parent(clone)):
                        raise
        return changes, commit

    def _clone(self, clone: Path) -> str:
        exists = self.branch and self._tip(f"refs/heads/{self.branch}")
        options = ["--quiet", "--depth=1", "--no-tags", "--no-checkout", "--template=", "--origin=origin"]
        _git(
            None,
            "clone",
            *options,
            *([f"--branch={self.branch}"] if exists else []),
            "--",
            self.url,
            str(clone),
        )
        # Byte for byte, whatever the repository or the user's settings say of line ends and filters.
        (clone / ".git/info").mkdir(exist_ok=True)
        (clone / ".git/info/attributes").write_text("* -text -filter -ident -working-tree-encoding\n")
        _git(clone, "reset", "--quiet", "--hard")
        return f"refs/heads/{self.branch}" if self.branch else _git(clone, "symbolic-ref", "HEAD")

    def _tip(self, branch: str) -> str:
        return _git(None, "ls-remote", "--", self.url, branch).partition("\t")[0]

    def _commit(self, clone: Path, fetched: Fetched) -> tuple[Changes, str | None]:
        mirror.require_no_link(clone, str(self.folder / mirror.LIST))
        changes = mirror.update(clone / self.folder, fetched)
        touched = (mirror.LIST, *changes.added, *changes.changed, *changes.removed)
        paths = "".join(f"{self.folder / path}\0" for path in touched)
        _git(clone, "update-index", "--add", "--remove", "-z", "--stdin", typed=paths)
        if not _git(clone, "diff", "--cached", "--name-only"):
            return changes, None
        for name, value in _IDENTITY.items():
            if _run(clone, "config", name).returncode:
                _git(clone, "config", name, value)
        # No title goes into a message, from which it could never be erased.
        counts = (
            f"{len(changes.added)} added, {len(changes.changed)} changed, {len(changes.removed)} removed."
        )
        _git(clone, "commit", "--quiet", "-m", f"Export the notes of {fetched.tenant}", "-m", counts)
        return changes, _git(clone, "rev-parse", "HEAD")


def _parent(clone: Path) -> str:
    return _run(clone, "rev-parse", "--quiet", "--verify", "HEAD^").stdout.strip()


def _git(folder: Path | None, *words: str, typed: str = "") -> str:
    done = _run(folder, *words, typed=typed)
    if done.returncode:
        # A remote's URL can hold a password.
        said = " ".join(re.sub(r"://[^/\s]*@", "://", done.stderr).split())
        raise Unavailable(f"`git {words[0]}` failed: {said[:500]}")
    return done.stdout.strip()


def _run(folder: Path | None, *words: str, typed: str = "") -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        ["git", *words],
        cwd=folder,
        env=git_environment(),
        input=typed,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
