import json

import numpy as np
import pytest
from typer.testing import CliRunner

from clicktide.cli import build_app
from clicktide.errors import UserError
from clicktide.logs import Log
from clicktide.logs.encode import encode
from clicktide.logs.settings import InputSettings
from clicktide_core.events import CLICK, ITEM, USER, VIEW, Events
from clicktide_core.simulation.simulator import Simulator
from clicktide_core.simulation.site import Site
from clicktide_core.simulation.world import World


def run(*arguments, **options):
    return CliRunner().invoke(build_app(), list(map(str, arguments)), **options)


def read(path, **sides):
    log = Log([path], InputSettings(), user_names=True, id_names=True, **sides)
    events = Events.concat(list(log.batches()))
    assert (log.rejected, log.unused_columns) == (0, [])
    return events


def of_kind(events, kind):
    return events[events.rows["kind"] == kind].compact()


def features_by(events, kind, owner):
    events = of_kind(events, kind)
    owners = np.repeat(events.rows[owner], events.rows["n_features"]).tolist()
    return set(zip(owners, events.features.tolist(), strict=True))


@pytest.fixture(scope="module")
def expected():
    return Events.concat(list(Site(Simulator(World(views=51_000, random_share=0.5), 3)).log()))


OPTIONS = "--views", 51_000, "--random-share", 0.5, "--seed", 3  # two chunks


@pytest.mark.parametrize("name", ["log.jsonl", "log.jsonl.gz"])
def test_json_lines_hold_every_event(tmp_path, expected, name):
    result = run("simulate", tmp_path / name, *OPTIONS)
    assert f"{len(of_kind(expected, CLICK)):,} clicks" in result.output

    def records(events):
        return sorted(map(json.loads, encode(events)), key=lambda e: json.dumps(e, sort_keys=True))

    assert records(read(tmp_path / name)) == records(expected)


@pytest.mark.parametrize("ending", [".parquet", ".csv.gz", ".tsv"])
def test_tables_hold_the_views_clicks_and_features(tmp_path, expected, ending):
    result = run("simulate", tmp_path / f"log{ending}", *OPTIONS)
    sides = {name: tmp_path / f"log-{name}{ending}" for name in ("users", "items")}
    assert f"--users {sides['users']} --items {sides['items']}" in result.output
    found = read(tmp_path / f"log{ending}", **sides)
    for kind, fields in [
        (VIEW, ["ts", "id", "user", "item", "n_links", "query", "bucket", "propensity"]),
        (CLICK, ["ts", "item", "ref"]),
    ]:
        rows = [sorted(of_kind(each, kind).rows[fields].tolist()) for each in (found, expected)]
        assert rows[0] == rows[1]
    for kind, owner in (USER, "user"), (ITEM, "item"):
        assert features_by(found, kind, owner) == features_by(expected, kind, owner)


@pytest.mark.parametrize("name", ["one.jsonl", "one.csv", "one.parquet"])
def test_a_log_with_no_clicks_or_profiles(tmp_path, name):
    run("simulate", tmp_path / name, "--views", 1, "--ctr", 0.0001, "--world", "ids-only")
    assert len(of_kind(read(tmp_path / name), VIEW)) == 1


@pytest.mark.parametrize(
    ("name", "options", "complaint"),
    [
        ("log.xlsx", ["--views", 10], "must end in"),
        ("log.csv", ["--world", "mars"], "no world"),
        ("log.csv", ["--views", 0], "views must be"),
        ("log.csv", ["--pages", "nan"], "pages must be"),
    ],
)
def test_bad_requests_write_nothing(tmp_path, name, options, complaint):
    with pytest.raises(UserError, match=complaint):
        run("simulate", tmp_path / name, *options, catch_exceptions=False)
    assert not list(tmp_path.iterdir())
