"""Text that a person changes in their own editor."""

import os
import shlex
import subprocess
import tempfile
from pathlib import Path

from tenants.errors import Invalid


def edited(text: str) -> str:
    from tenants.importers.decoding import decode

    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or ("notepad" if os.name == "nt" else "vi")
    with tempfile.TemporaryDirectory(prefix="keepgate-") as folder:
        file = Path(folder, "note.md")
        file.write_bytes(text.encode())
        try:
            subprocess.run([*shlex.split(editor), file], check=True)
        except (OSError, ValueError, subprocess.CalledProcessError):
            raise Invalid(
                f"The editor `{editor}` did not run to its end. Set EDITOR to one that does."
            ) from None
        return decode(file.read_bytes(), "Your text")
