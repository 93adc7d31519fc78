"""Reading a log's pages."""

from dataclasses import fields
from typing import Any

import polars as pl

from clicktide.errors import UserError
from clicktide.logs import Log
from clicktide.outputs.messages import warn_of_rejected
from clicktide.outputs.names import name_column
from clicktide.settings import Settings
from clicktide_core.arrays.kernels import Ints
from clicktide_core.clickmodels.collect import collect_pages
from clicktide_core.clickmodels.pages import Pages


class NamedPages(Pages):
    """Pages that can be looked at as a frame. Their slices and samples can be too."""

    def __repr__(self) -> str:
        return f"<{len(self):,} pages>"

    def to_frame(self) -> pl.DataFrame:
        """A row for each slot. `order` is 1, 2, ... by first click, and 0 where there was none."""
        page_of = self.page_of
        return pl.DataFrame(
            {
                "view": names_of(self, self.rows["view"]).gather(page_of),
                "query": names_of(self, self.rows["query"]).gather(page_of),
                "rank": self.ranks + 1,
                "item": names_of(self, self.items),
                "order": self.order,
            }
        )


Loaded = tuple[NamedPages, dict[str, int]]


def load_pages(log: Log, settings: Settings) -> Loaded:
    """The pages with their final clicks, and counts of all that the log held."""
    pages, counts = collect_pages(log.batches(), settings)
    if not len(pages):
        names = ", ".join(source.name for source in log.logs)
        fault = log.faults[0] if log.faults else None
        reason = f" ({log.where(fault.origin)}: {fault.reason})" if fault else ""
        raise UserError(f"there are no views in {names}{reason}")
    named = NamedPages(*(getattr(pages, field.name) for field in fields(pages)))
    return named, counts | {"rejected": log.rejected}


def load_given(log: Any, settings: Settings) -> Loaded:
    """From whatever a function of the Python API was given: frames, files, or pages."""
    if isinstance(log, NamedPages):
        if not len(log):
            raise UserError("there are no pages")
        return log, {"pages": len(log), "clicks": int((log.order > 0).sum())}
    opened = Log(log, settings.input, id_names=True)
    loaded = load_pages(opened, settings)
    warn_of_rejected(opened, stacklevel=3)
    return loaded


def names_of(pages: Pages, keys: Ints) -> pl.Series:
    keys = keys.copy()  # a column of records is not contiguous
    return name_column(keys, pages.names.select(keys))
