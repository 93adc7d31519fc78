"""Vowpal Wabbit on the same events: it learns every view, and scores some views' candidates.

It has the user's and the item's features and ids, and the item's age. Numbers come both in ten
classes and standardised. It is told of a click at the view, sooner than Clicktide is.
"""

import math
import subprocess
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from benchmarks.peers import python_with
from clicktide_core.arrays.kernels import Floats, Ints, Records
from clicktide_core.events import CLICK, ITEM, NUMBER, USER, VIEW, Events

# Namespaces: u and d are the user's features and id, i and j the item's, and h its age.
# These were the best of a wider search on seed 1, in which the default optimiser came last.
GRID = (
    "-q ui --ftrl --ftrl_alpha 0.04 --ftrl_beta 1",
    "-q ui --ftrl --ftrl_alpha 0.1 --ftrl_beta 1 --l1 5",
    "-q ui -q di --ftrl --ftrl_alpha 0.06 --ftrl_beta 1 --l1 2",
    "-q di --ftrl --ftrl_alpha 0.05 --ftrl_beta 1",
)
_SHARED = "--loss_function logistic -b 22 --quiet"
_ID_SIZE = 4  # so that an item's own level is learned faster than the crosses
_RUN = "import sys, vowpalwabbit; vowpalwabbit.Workspace(arg_list=sys.argv[1:]).finish()"


def scores(events: Events, views: Ints, candidates: Ints) -> Iterator[tuple[str, Floats]]:
    """For each setting, the scores of the views' candidates."""
    with TemporaryDirectory() as folder:
        data, cache, out = (Path(folder, name) for name in ("data", "cache", "out"))
        lines = list(_lines(events, dict(zip(views.tolist(), candidates.tolist(), strict=True))))
        asked = np.array([line[0] == "|" for line in lines])
        data.write_text("".join(lines))
        files = "-d", data, "--cache_file", cache, "-p", out
        for setting in GRID:
            options = [*files, *_SHARED.split(), *setting.split()]
            subprocess.run([python_with("vowpalwabbit"), "-c", _RUN, *options], check=True)
            predictions = pl.read_csv(out, has_header=False, schema={"score": pl.Float64})
            yield setting, predictions["score"].to_numpy()[asked].reshape(candidates.shape)


def _words(features: Records) -> list[str]:
    """Each feature as text, with names as short as keys allow."""
    names = (features["field"] * 31 + features["value"]) & 0xFFFFFF
    words = np.array([f"x{name:x}" for name in names.tolist()], object)
    for field in np.unique(features["field"][features["form"] == NUMBER]).tolist():
        here = features["field"] == field
        values = features["value"][here].view(np.float64)
        classes = np.searchsorted(np.quantile(values, np.arange(1, 10) / 10), values).tolist()
        standard = ((values - values.mean()) / values.std()).tolist()
        name = f"n{field & 0xFFFF:x}"
        words[here] = [f"{name}_{c} {name}:{s:.2f}" for c, s in zip(classes, standard, strict=True)]
    return list(words)


def _lines(events: Events, asked: dict[int, list[int]]) -> Iterator[str]:
    rows, words = events.rows, _words(events.features)
    clicked = set(rows["ref"][rows["kind"] == CLICK].tolist())
    users: dict[int, str] = {}
    items: dict[int, tuple[str, int]] = {}

    def described(item: int, now: int) -> str:
        text, born = items[item]
        return f"{text} |h h{int(2 * math.log2(1 + (now - born) / 3_600_000))}\n"

    columns = "ts", "kind", "id", "user", "item", "origin", "features_at", "n_features"
    for ts, kind, view, user, item, number, at, size in rows[list(columns)].tolist():
        own = " ".join(words[at : at + size])
        if kind == USER:
            users[user] = own
        elif kind == ITEM and item not in items:
            items[item] = f"|i {own} |j j{item & 0xFFFFFFFF:x}:{_ID_SIZE}", ts
        elif kind == VIEW:
            visitor = f"|u {own or users.get(user, '')} |d d{user & 0xFFFFFFFF:x} "
            for candidate in asked.get(number, ()):
                yield visitor + described(candidate, ts)
            yield ("1 " if view in clicked else "-1 ") + visitor + described(item, ts)
