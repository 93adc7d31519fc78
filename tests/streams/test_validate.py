import json
import random

import polars as pl
import pytest
from typer.testing import CliRunner

from clicktide.cli import build_app
from clicktide.logs import Log
from clicktide.settings import Settings
from clicktide.validation.report import check
from tests.streams.logs.rig import T

SIZE = 600
ROWS = pl.int_range(SIZE)
_dice = random.Random(0)
PAGES = pl.DataFrame({"items": [_dice.sample(range(99), 5) for _ in range(SIZE)]}).with_columns(
    ts=T + ROWS * 1000,
    id=ROWS,
    query=pl.lit("q"),
    clicked=pl.col("items").list.slice(ROWS % 4 // 3, ROWS % 3),
)


def clicking(rank):
    return PAGES.with_columns(clicked=pl.col("items").list.slice(rank, ROWS % 2))


@pytest.mark.parametrize(
    ("frame", "expected"),
    [
        (PAGES, []),
        (PAGES.with_columns(clicked=pl.lit(None)), ["no_clicks"]),
        (PAGES.filter(pl.col("clicked").list.len() > 0), ["only_clicked"]),
        (PAGES.with_columns(click_ts=pl.col("ts") + 7_200_000), ["mostly_orphans"]),
        (PAGES.drop("query"), ["no_features"]),
        (PAGES.with_columns(id=pl.col("id").replace(3, 0)), ["reused_ids"]),
        (pl.concat([PAGES, PAGES]), []),
        (PAGES.with_columns(pl.col("items").list.sort()), ["list_order"]),
        (clicking(ROWS % 5), ["list_order"]),
        (clicking(0), ["list_order"]),
        (PAGES.with_columns(ts=ROWS), ["early_times"]),
    ],
)
def test_logs_that_would_mislead(frame, expected):
    report = check(Log(frame, Settings().input), Settings())
    assert [warning["kind"] for warning in report["warnings"]] == expected
    assert report["valid"]


def test_the_command_says_what_it_understood_and_where_the_faults_are(tmp_path):
    rows = ["Timestamp,item_id,click,user_age,note", f"{T},a,1,31,", "soon,a,0,,", *["\x1b"] * 2]
    (path := tmp_path / "log.csv").write_text("\n".join(rows))
    result = CliRunner().invoke(build_app(), ["validate", str(path)])
    assert result.exit_code == 1
    for text in ("user feature age", "unused: note", "2023-11-14T22:13:20Z", "line 3: `Timestamp`"):
        assert text in result.stdout
    assert "A replay would fail: 3 of 4 records" in result.stdout

    path.write_text("\n".join(rows[:2]))
    result = CliRunner().invoke(build_app(), ["validate", str(path), "--json"])
    report = json.loads(result.stdout)
    assert (result.exit_code, report["features"]) == (0, {"user": {"age": "numbers"}})
    assert [report["counts"][name] for name in ("views", "clicks", "clicked_triplets")] == [1, 1, 1]
