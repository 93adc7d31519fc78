"""Replaying a log from Python, and ranking with what it learned."""

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from clicktide import snapshots
from clicktide.api.events import events_of
from clicktide.errors import UserError
from clicktide.history.replay import Files, feature_codes, run_replay
from clicktide.history.summary import late_lines, summary_lines
from clicktide.logs import Log
from clicktide.logs.settings import InputSettings
from clicktide.outputs.messages import warn_of_rejected
from clicktide.settings import load_settings
from clicktide_core.arrays.kernels import Records
from clicktide_core.arrays.names import Names
from clicktide_core.stream.learner import Learner

Id = str | int
File = str | os.PathLike[str]


class Model:
    """What a replay learned. `results` is what `replay --json` prints, and empty if loaded."""

    def __init__(self, learner: Learner, results: dict[str, Any], codes: dict[str, Any]) -> None:
        self._audience, self._inputs = learner.audience, InputSettings(**codes)
        self._fields = {name.partition("=")[0] for name in learner.audience.column_names()[0]}
        self.results = results

    def __repr__(self) -> str:
        return "\n".join(summary_lines(self.results)) if self.results else "<clicktide.Model>"

    @property
    def segments(self) -> pl.DataFrame:
        schema = {"id": pl.Int64, "name": pl.String, "share": pl.Float64, "description": pl.String}
        return pl.DataFrame(self._audience.segments_report()["segments"], schema=schema)

    def rank(
        self,
        user: Id | None = None,
        *,
        features: Mapping[str, Any] | None = None,
        items: Iterable[Id] | None = None,
        scheme: str | None = None,
        k: int | None = None,
    ) -> pl.DataFrame:
        """The `items`, or the active ones, best first: item, title, ctr, low and high.

        `features` add to the profile of the `user`, which lacks those that came only on views.
        With neither, the visitor is a stranger.
        """
        audience, schemes = self._audience, list(self._audience.schemes)
        scheme = scheme or audience.settings.main_scheme
        if scheme not in schemes:
            raise UserError(f"this model has no scheme {scheme!r}, only {', '.join(schemes)}")
        if isinstance(items, str) or (k is not None and k < 0):
            raise UserError("items must be a list of ids, and k at least 0")
        keys, given = Names.from_strings([] if items is None else list(map(str, items)))
        ranking = audience.rank(
            scheme, *self._visitor(user, features), items=None if items is None else keys
        )
        best, named = ranking.items[:k], given.to_dict()
        ids = audience.names.strings(best) if items is None else [named[key] for key in best]
        return pl.DataFrame(
            {
                "item": pl.Series(ids, dtype=pl.String),
                "title": pl.Series([t or None for t in audience.titles(best)], dtype=pl.String),
                **{name: getattr(ranking, name)[:k] for name in ("ctr", "low", "high")},
            }
        )

    def explain(
        self, user: Id | None = None, *, features: Mapping[str, Any] | None = None
    ) -> dict[str, Any]:
        """A visitor's segment, and the features that put them in it."""
        return self._audience.explain(*self._visitor(user, features))

    def _visitor(self, user: Id | None, features: Mapping[str, Any] | None) -> tuple[int, Records]:
        # A table's column user_city is the feature city, and either name will do.
        own = {
            name if name in self._fields else str(name).removeprefix("user_"): value
            for name, value in (features or {}).items()
        }
        view = {"type": "view", "ts": 1, "item": 0, "user": user, "features": own}
        events = events_of([view], self._inputs)
        return int(events.rows["user"][0]), events.features


def replay(
    log: Any,
    *,
    users: Any = None,
    items: Any = None,
    schemes: str | Sequence[str] | None = None,
    config: File | None = None,
    settings: Mapping[str, Any] | None = None,
    report: File | None = None,
    triplets: File | None = None,
    decisions: File | None = None,
    save: File | None = None,
    resume: File | None = None,
) -> Model:
    """Run the whole pipeline over a log, as `clicktide replay` does.

    `log` is a polars or pandas frame, a file, or a list of them; `users` and `items` are frames
    or files of features. `settings` are by dotted name, such as `{"segments.count": 8}`.
    """
    changes = {**(settings or {}), **({"schemes": schemes} if schemes else {})}
    chosen = load_settings(_path(config), None, changes)
    files = Files(*map(_path, (triplets, decisions, report, save, resume)))
    opened = Log(log, chosen.input, users, items, **files.names_needed)
    files.check([*opened.files, _path(config)])
    replayed = run_replay(opened, chosen, files)
    warn_of_rejected(opened, stacklevel=2)
    for line in late_lines(replayed.results):
        warnings.warn(line, stacklevel=2)
    results = replayed.results | {"unused_columns": opened.unused_columns}
    return Model(replayed.learner, results, feature_codes(chosen.input))


def load(folder: File) -> Model:
    """The model that `replay --save` or `replay(save=...)` kept, under its own settings."""
    state = snapshots.load(Path(folder))
    learner = Learner(snapshots.settings_of(state))
    snapshots.restore(learner, state["learner"])
    return Model(learner, {}, state.get("codes", {}))


def _path(file: File | None) -> Path | None:
    return None if file is None else Path(file)
