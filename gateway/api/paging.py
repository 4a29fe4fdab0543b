"""The query parameters of every paged route."""

import re
from typing import Annotated

from pydantic import Field

from tenants import limits
from tenants.errors import Invalid
from tenants.inputs import Input, Label, Name, Omittable, Storable

Limit = Annotated[int, Field(ge=1, le=limits.MAX_PAGE)]


class Paging(Input):
    # `next_cursor` of the page before.
    cursor: Annotated[Name | None, Omittable] = None
    limit: Limit = limits.PAGE

    def position(self) -> int | None:
        """For a list of ledger entries, whose cursor is the last one's position."""
        if self.cursor is not None and not re.fullmatch("[0-9]{1,16}", self.cursor):
            raise Invalid("`cursor` is not one that a page gave. Leave it out to start from the newest.")
        return int(self.cursor) if self.cursor else None


class ByName(Input):
    """For a list in the order of its names, whose cursor holds the last one."""

    search: Label = ""
    cursor: Annotated[str, Field(max_length=1000), Storable] = ""
    limit: Limit = limits.PAGE
