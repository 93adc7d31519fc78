"""The types that warehouses and frames write, and files that are far larger than they look."""

from decimal import Decimal
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest

from clicktide.errors import UserError
from clicktide.logs.files import parquet
from tests.streams.logs.rig import T, named, read

USER = UUID(int=2**127 + 5)


@pytest.fixture
def log(tmp_path):
    def log(rows=1, **columns):
        usual = {"ts": [T] * rows, "item": ["a"] * rows, "clicked": [0] * rows}
        pyarrow.parquet.write_table(pa.table(usual | columns), tmp_path / "log.parquet")
        return named(tmp_path / "log.parquet")

    return log


@pytest.mark.parametrize(
    ("column", "cells", "expected"),
    [
        ("user", pa.array([USER.bytes], pa.binary(16)), {"user": str(USER)}),
        ("item", pa.array([Decimal(70)], pa.decimal128(38, 9)), {"item": "70"}),
        ("item", pa.array([Decimal(70)], pa.decimal256(76, 38)), {"item": "70"}),
        ("ts", pa.array([str(T)], pa.string_view()), {"ts": T}),
        ("features", pa.array(['{"n": 1}'], pa.json_()), {"features": {"n": 1}}),
        ("item", [[1, 2]], {"items": ["1", "2"]}),
        ("context", ["home"], {"context": {"context": "home"}}),
        (
            "features",
            pa.array([[("plan", "pro")]], pa.map_(pa.string(), pa.string())),
            {"features": {"plan": "pro"}},
        ),
    ],
)
def test_types_of_a_column(column, cells, expected, log):
    [view] = read(log(**{column: cells}))
    assert view.items() >= expected.items()


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"user": [{"id": "u"}]}, "cannot be the user column"),
        ({"items": [[{"id": "a"}]]}, "cannot be the items column"),
        ({"ts": pa.array([5], pa.duration("s"))}, "cannot be the ts column"),
        ({"user": [2.0**60]}, "rounded"),
    ],
)
def test_what_is_no_id_is_refused(columns, message, log):
    with pytest.raises(UserError, match=message):
        read(log(**columns))


def test_a_click_time_of_zero_is_none(log):
    assert [event["ts"] for event in read(log(clicked=[1], click_ts=[0]))] == [T, T + 3000]


def test_long_lists_make_short_batches(log, monkeypatch):
    monkeypatch.setattr(parquet, "BATCH_VALUES", 1_000)
    [source] = log(20, pool=[np.arange(200)] * 20).sources
    assert [len(batch) for batch, _, _ in source.tables(["pool"])] == [4] * 5
    with pytest.raises(UserError, match="'pool' have over 50,000 entries"):
        read(log(pool=[np.zeros(60_000, np.int8)]))
