"""Small logs with known tastes, and running commands on them."""

import json

import numpy as np
import polars as pl
from typer.testing import CliRunner

from clicktide.cli import build_app

START = 1_700_000_000


def run(*arguments):
    result = CliRunner().invoke(build_app(), list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0
    return result


def results_of(*arguments):
    return json.loads(run(*arguments, "--json").stdout)


def tastes_frame(views, topics=("music", "sports"), liking=3.0, seed=0):
    """Items at random. Each place likes one topic, and clicks it `liking` times as often."""
    random = np.random.default_rng(seed)
    user, item = random.integers([views // 4, 3 * len(topics)], size=(views, 2)).T
    place, topic = user % len(topics), item % len(topics)
    return pl.DataFrame(
        {
            "ts": START + 10 * np.arange(views),
            "id": np.arange(views),
            "user": user,
            "geo": [f"near {topics[each]}" for each in place],
            "item": item,
            "item_topic": [topics[each] for each in topic],
            "propensity": 1 / (3 * len(topics)),
            "clicked": (random.random(views) < np.where(place == topic, liking, 1) / 10) * 1,
        }
    )
