import json

import polars as pl
import pytest

from clicktide.errors import UserError
from tests.streams.history.rig import results_of, run

OPTIONS = "--scheme", "all", "--set", "evaluation.rank_first=500"


@pytest.fixture(scope="module")
def lines(tmp_path_factory):
    log = tmp_path_factory.mktemp("resume") / "log.jsonl"
    run("simulate", log, "--views", 9000, "--days", 2, "--ctr", 0.2, "--pool", 4)
    return log.read_text().splitlines(keepends=True)


def write(path, lines):
    path.write_text("".join(lines))
    return path


def test_a_resumed_replay_continues_exactly(lines, tmp_path):
    def replay(name, part, *options):
        log, decisions = write(tmp_path / f"{name}.jsonl", part), tmp_path / f"{name}.csv"
        results = results_of("replay", log, "--decisions", decisions, *OPTIONS, *options)
        return results, pl.read_csv(decisions)

    # Each cut comes just before a click, and so parts it from its view.
    events = [json.loads(line) for line in lines]
    clicks = [
        at
        for at, event in enumerate(events)
        if event["type"] == "click" and event["ts"] > events[at - 1]["ts"]
    ]
    first, second, saved = clicks[len(clicks) // 3], clicks[-200], tmp_path / "deep" / "saved"
    whole, decisions = replay("whole", lines)
    parts = [
        replay("first", lines[:first], "--save", saved),
        replay("second", lines[first:second], "--resume", saved, "--save", saved),
        replay("third", lines[second:], "--resume", saved),
    ]
    assert whole["schemes"]["tensor"]["off_policy"]["lift"]
    assert parts[-1][0] == whole
    assert pl.concat([part for _, part in parts]).equals(decisions)


def test_late_events_are_named_and_other_settings_refused(lines, tmp_path):
    saved = tmp_path / "saved"
    run("replay", write(tmp_path / "first.jsonl", lines[:3000]), "--save", saved)
    old = json.dumps({"type": "view", "ts": json.loads(lines[0])["ts"], "item": "a"}) + "\n"
    later = write(tmp_path / "later.jsonl", [lines[3000], old])
    result = run("replay", later, "--resume", saved, "--json")
    assert json.loads(result.stdout)["counts"]["late"] == 1
    assert f"Late {later}, line 2" in result.stderr
    with pytest.raises(UserError, match="the stored state has"):
        run("replay", later, "--resume", saved, "--set", "segments.count=3")
