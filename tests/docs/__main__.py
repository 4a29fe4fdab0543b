"""Writes docs/reference/ from the code, and adds new public names to surface.txt: `make docs`."""

from tests.docs.reference.pages import FOLDER, pages
from tests.docs.surface import add_new_names

FOLDER.mkdir(exist_ok=True)
for name, text in pages().items():
    (FOLDER / name).write_text(text, encoding="utf-8")
add_new_names()
