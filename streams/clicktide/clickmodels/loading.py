"""Reading a log's pages."""

from clicktide.errors import UserError
from clicktide.logs import Log
from clicktide_core.clickmodels.collect import collect_pages
from clicktide_core.clickmodels.pages import Pages
from clicktide_core.stream.windows import StreamSettings


def load_pages(log: Log, settings: StreamSettings) -> tuple[Pages, dict[str, int]]:
    """The pages with their final clicks, and counts of all that the log held."""
    pages, counts = collect_pages(log.batches(), settings)
    if not len(pages):
        names = ", ".join(source.name for source in log.logs)
        fault = log.faults[0] if log.faults else None
        reason = f" ({log.where(fault.origin)}: {fault.reason})" if fault else ""
        raise UserError(f"there are no views in {names}{reason}")
    return pages, counts | {"rejected": log.rejected}
