"""Small tables that go with a log, such as relevance labels, read as logs' tables are."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from clicktide.errors import UserError
from clicktide.logs.files.paths import expand
from clicktide.logs.files.sources import Source
from clicktide.logs.settings import InputSettings
from clicktide.logs.tables import cells, layout
from clicktide.logs.tables.survey import Survey
from clicktide.logs.words import respelled


def read_columns(
    given: Any,
    texts: Sequence[str] = (),
    numbers: Sequence[str] = (),
    settings: InputSettings = InputSettings(),  # noqa: B008
) -> pl.DataFrame:
    """Columns of a file or frame, under the names asked for. The first bad row is an error."""
    parts = [
        pl.DataFrame(schema=dict.fromkeys(texts, pl.String) | dict.fromkeys(numbers, pl.Float64))
    ]
    for each in expand(given):
        source = Source(each, 0, settings, None)
        if not source.is_table:
            raise UserError(f"{source.name} is not a table: give CSV, TSV or Parquet")
        schema = source.schema(layout.header_test(settings, *texts, *numbers))
        names, columns = schema.names, {}
        for role in (*texts, *numbers):
            if not (found := layout.find(role, names, role, settings.columns.get(role))):
                raise UserError(f"{source.name} has no {role} column; {layout.listing(names)}")
            columns[role] = found
        layout.check(source.name, schema, layout.Layout("row", columns))
        survey = Survey({}, settings)
        if source.is_text:
            survey.add(source, [columns[role] for role in numbers])
        for batch, origins, faults in source.tables(list(columns.values())):
            read = {role: pl.Series(cells.ids(cells.texts(batch[columns[role]]))) for role in texts}
            for role in numbers:
                mark = survey.decimal(source, columns[role]) if source.is_text else "."
                values = cells.numbers(batch[columns[role]], mark)
                read[role] = pl.Series(np.where(np.isfinite(values), values, np.nan)).fill_nan(None)
            problems = [(fault.origin, fault.reason) for fault in faults[:1]] + [
                (
                    origins[row],
                    f"`{columns[role]}` {'is empty' if role in texts else 'is no number'}",
                )
                for role, column in read.items()
                for row in column.is_null().arg_true()[:1]
            ]
            if problems:
                raise UserError(f"{source.where(int(min(problems)[0]))}: {min(problems)[1]}")
            parts.append(pl.DataFrame(read))
    frame = pl.concat(parts)
    query = pl.col("query").map_elements(respelled, pl.String)
    return frame.with_columns(query) if "query" in texts else frame
