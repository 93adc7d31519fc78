import tomllib
from datetime import timedelta

import pytest

from clicktide.errors import UserError
from clicktide.history import tune
from clicktide.settings import load_settings
from tests.streams.history.rig import results_of, run, tastes_frame

TOPICS = "music", "sports", "travel"


@pytest.fixture(autouse=True)
def small_grid(monkeypatch, tmp_path):
    monkeypatch.setattr(tune, "PRIOR_VARIANCES", (0.1,))
    monkeypatch.setattr(tune, "SEGMENT_COUNTS", (1, 2, 3, 8))
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("liking", "unknown", "score", "segments"),
    [(4, [], "choice_gain", 3), (4, ["propensity"], "log_loss", 3), (1, [], "choice_gain", 1)],
)
def test_it_finds_the_fewest_segments_that_are_as_good(liking, unknown, score, segments):
    tastes_frame(20_000, TOPICS, liking).drop(unknown).write_parquet("log.parquet")
    results = results_of("tune", "log.parquet")
    assert (results["score"], results["segments"]) == (score, segments)


def test_the_config_holds_the_choice_and_the_settings_it_was_made_under(tmp_path):
    tastes_frame(6000).rename({"item": "shown"}).write_csv("log.csv")
    options = "--column", "item=shown", "--set", "lateness=2h", "--set", "broker=private:1"
    assert "chosen" in run("tune", "log.csv", *options).stdout
    config = tmp_path / "tuned.toml"
    settings, written = load_settings(config), tomllib.loads(config.read_text())
    assert settings.segments.count == written["segments"]["count"]
    assert (settings.lateness, settings.broker) == (timedelta(hours=2), None)
    assert results_of("replay", "log.csv", "--config", config)["counts"]["views"] == 6000


def test_too_few_clicks_are_refused(tmp_path):
    tastes_frame(300).write_csv("log.csv")
    with pytest.raises(UserError, match="keep the defaults"):
        run("tune", "log.csv")
    assert not (tmp_path / "tuned.toml").exists()
