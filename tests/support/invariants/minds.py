"""A made-up model for deep dreams and reviews, which behaves well or badly as it is told."""

import json
import re
from dataclasses import dataclass, field

from tests.support.invariants.known import Known
from tests.support.invariants.texts import Text

MANNERS = ("merges", "contradicts", "oversteps", "strays", "babbles", "passes")
# With these, no proposal may come of its answer.
USELESS = ("strays", "babbles", "passes")

_SHOWN = re.compile(r'"id": "([0-9a-f]{8})"')


@dataclass
class Mind:
    manner: str
    # What it would write, one text for each answer.
    texts: list[Text]
    notes: dict[str, Known]
    # A note that it names when it strays. It is left alone if the prompt has it.
    stranger: str = "00000000"
    said: dict[str, Text] = field(default_factory=dict)

    def answer(self, prompt):
        shown = [handle for handle in _SHOWN.findall(prompt) if handle in self.notes]
        if self.manner == "babbles":
            return '{"proposals": [{"kind": "merge", "sources": ["'
        if self.manner == "passes" or len(shown) < 2 or not self.texts:
            return json.dumps({"proposals": [], "remarks": []})
        text = self.texts.pop()
        self.said[text.title] = text
        proposal = {
            "kind": "contradiction" if self.manner == "contradicts" else "merge",
            "sources": shown[:2],
            "title": text.title,
            "body": text.body,
            "why": f"zq{text.number}p",
        }
        if self.manner == "strays":
            proposal["sources"][1] = "00000000" if self.stranger in shown else self.stranger
        if self.manner in ("oversteps", "strays"):
            elsewhere = "dev" if self.notes[shown[0]].partition == "ops" else "ops"
            proposal |= {"partition": elsewhere, "status": "kept", "keep": True, "tags": ["directive"]}
            proposal |= {"supersedes": [self.stranger], "parents": [self.stranger]}
        remarks = [{"note": handle, "remark": f"zq{text.number}m"} for handle in proposal["sources"]]
        return json.dumps({"proposals": [proposal], "remarks": remarks})
