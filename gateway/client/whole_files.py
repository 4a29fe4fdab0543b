"""Writing a file whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

# Ends the name of what a kill leaves behind.
DRAFT = ".draft"
OWNER_ONLY, ORDINARY = 0o600, 0o666


@contextmanager
def replacing(path: Path, mode: int, *, durable: bool = True) -> Iterator[BinaryIO]:
    """A draft that takes the file's place if the block ends well. A `durable` one is synced first."""
    draft = path.with_name(f".keepgate-{os.urandom(6).hex()}{DRAFT}")
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    except BaseException as error:
        with suppress(OSError):
            draft.unlink()
        if isinstance(error, OSError) and error.filename == str(draft):
            # Nobody asked for a file of that name.
            error.filename = str(path)
        raise
