"""The folder in which a local gateway keeps its state."""

import os
import secrets
from dataclasses import dataclass
from pathlib import Path

from tenants.errors import Misconfigured
from tenants.keyring import Keyring, new_secret


@dataclass(frozen=True)
class LocalData:
    folder: Path

    @property
    def postgres(self) -> Path:
        return self.folder / "postgres"

    @property
    def vault(self) -> Path:
        return self.folder / "vault"

    @property
    def key_file(self) -> Path:
        return self.folder / "secret.key"

    def secret(self) -> str:
        """Made on first use. Whoever can read it can sign in as anyone, so only its owner can."""
        try:
            if not self.key_file.exists():
                self._make_secret()
            return self.key_file.read_text(encoding="utf-8-sig", errors="replace").strip()
        except OSError as error:
            raise Misconfigured(
                f"Cannot use {self.folder}: {error.strerror}. Choose another with --data."
            ) from None

    def keyring(self) -> Keyring:
        return Keyring.parse(self.secret())

    def add_key(self) -> str:
        """It goes last, where a running gateway that has not read it yet loses nothing."""
        if not self.key_file.exists():
            return self.secret()
        key = new_secret()
        ended = self.key_file.read_bytes().endswith(b"\n")
        with self.key_file.open("a", encoding="utf-8") as file:
            file.write(f"{key}\n" if ended else f"\n{key}\n")
        return key

    def _make_secret(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        draft = self.folder / f".secret-{secrets.token_hex(4)}"
        try:
            with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
                file.write(f"{new_secret()}\n")
                file.flush()
                os.fsync(file.fileno())
            # A link fails where a rename would overwrite, so two first starts agree on one key.
            self.key_file.hardlink_to(draft)
        except FileExistsError:
            pass
        finally:
            draft.unlink(missing_ok=True)
