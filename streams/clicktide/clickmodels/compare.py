"""Fitting click models to one log, and scoring them on pages that they have not seen."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from clicktide.clickmodels.fitted import PREDICTIONS, RELEVANCE, FittedClickModel
from clicktide.clickmodels.labels import Labels
from clicktide.clickmodels.loading import Loaded
from clicktide.clickmodels.report import report_page
from clicktide.errors import UserError
from clicktide.outputs.files import write_text
from clicktide.outputs.tables import TableWriter
from clicktide.settings import Settings
from clicktide_core.clickmodels.model import ClickModel
from clicktide_core.clickmodels.models import MODELS
from clicktide_core.clickmodels.one_pass import OnePassUbm
from clicktide_core.clickmodels.pages import Pages
from clicktide_core.clickmodels.scores import Scores, click_order

_COLUMNS = "log_likelihood", "perplexity", "conditional_perplexity", "ndcg"


@dataclass(frozen=True)
class Comparison:
    results: dict[str, Any]  # as `clicktide clickmodel --json` prints them
    models: dict[str, FittedClickModel]  # empty unless they were asked for

    @property
    def table(self) -> pl.DataFrame:
        return pl.DataFrame(
            {"model": name} | {column: scores[column] for column in _COLUMNS if column in scores}
            for name, scores in self.results["models"].items()
        )


class Study:
    """What to fit and what to write. All of it is checked here, before any log is read."""

    def __init__(
        self,
        settings: Settings,
        models: str | Sequence[str] | None = None,
        *,
        online: bool = False,
        labels: Any = None,
        relevance: Path | None = None,
        predictions: Path | None = None,
        report: Path | None = None,
    ) -> None:
        given = models.split(",") if isinstance(models, str) else models or ()
        given = [name.strip().lower() for name in given if name.strip()]
        given = given or ["ubm" if online else "all"]
        self._named = [name for name in given if name != "all"]
        self._names = list(MODELS if "all" in given else dict.fromkeys(given))
        self._settings, self._online, self._report = settings, online, report
        for name in self._named:
            make_model(name, settings)
        if online and "ubm" not in self._names:
            raise UserError("only ubm can be fitted online, and it is not among the models")
        self._labels = None if labels is None else Labels(labels, settings.input)
        self._relevance = TableWriter(relevance, RELEVANCE) if relevance else None
        self._predictions = TableWriter(predictions, PREDICTIONS) if predictions else None

    def run(
        self,
        log: Loaded,
        test_log: Loaded | None,
        progress: Callable[[str, float], None] = lambda stage, share: None,
        keep_models: bool = False,
    ) -> Comparison:
        pages, counts = log
        train, test = (pages, test_log[0]) if test_log else self._split(pages)
        skipped = self._unfit(train, test)
        results: dict[str, Any] = {
            "counts": counts,
            "test_counts": test_log[1] if test_log else None,
            "train_pages": len(train),
            "test_pages": len(test),
            "click_order": asdict(click_order(pages)),
            "labels": self._labels.summary(pages) if self._labels else None,
            "online": self._online,
            "skipped": skipped,
            "models": {},
        }
        names, kept = [name for name in self._names if name not in skipped], {}
        with ExitStack() as writers:
            for writer in filter(None, (self._relevance, self._predictions)):
                writers.enter_context(writer)
            for done, name in enumerate(names):
                progress(f"Fitting {name}", done / len(names))
                started = time.process_time()
                fitted = self._fit(name, train)
                scores = {"fit_seconds": round(time.process_time() - started, 3)}
                results["models"][name] = scores = self._score(fitted, test) | scores
                if train is not pages and (self._relevance or self._labels or keep_models):
                    fitted = self._fit(name, pages)  # relevance should rest on every click
                if self._labels:
                    scores["ndcg"] = self._labels.ndcg_of(fitted.model)
                if self._relevance:
                    for frame in fitted.relevance_frames():
                        self._relevance.write(frame)
                if keep_models:
                    kept[name] = fitted
        scored = results["models"]
        results["best"] = min(scored, key=lambda name: scored[name]["conditional_perplexity"])
        if self._report:
            write_text(self._report, report_page(results))
        return Comparison(results, kept)

    def _split(self, pages: Pages) -> tuple[Pages, Pages]:
        if len(pages) < 2:
            raise UserError("one page is too few to hold any out; give more, or a test log")
        cut = round(len(pages) * (1 - self._settings.clickmodel.held_out))
        cut = min(max(cut, 1), len(pages) - 1)
        return pages[:cut], pages[cut:]

    def _unfit(self, train: Pages, test: Pages) -> dict[str, str]:
        """Why each model that cannot take these pages is left out. One that was named is not."""
        reasons = {name: MODELS[name].refusal(train) for name in self._names}
        reasons = {name: reason or MODELS[name].refusal(test) for name, reason in reasons.items()}
        for name in self._named:
            if reasons[name]:
                raise UserError(reasons[name])
        return {name: reason for name, reason in reasons.items() if reason}

    def _fit(self, name: str, pages: Pages) -> FittedClickModel:
        online = self._online and name == "ubm"
        return FittedClickModel(make_model(name, self._settings, online), pages, self._settings)

    def _score(self, fitted: FittedClickModel, test: Pages) -> dict[str, Any]:
        """`examination` is each rank's clicks over those that its items would get at the top."""
        scores, size = Scores(), int(test.lengths.max()) + int(test.rows["position"].max())
        sums = np.zeros((2, size))
        for chunk, predictions in fitted.predictions(test):
            scores.add(chunk, predictions)
            positions = chunk.ranks + np.repeat(chunk.rows["position"], chunk.lengths)
            at_top = fitted.model.attraction(chunk.pairs["query"], chunk.pairs["item"].copy())
            for row, chances in enumerate((predictions.plain, at_top[chunk.pair])):
                sums[row] += np.bincount(positions, chances, size)
            if self._predictions:
                self._predictions.write(fitted.prediction_frame(chunk, predictions))
        seen = np.flatnonzero(sums[1])
        curve = dict(zip(map(str, seen), (sums[0, seen] / sums[1, seen]).tolist(), strict=True))
        return scores.summary() | {"examination": curve}


def make_model(name: str, settings: Settings, online: bool = False) -> ClickModel:
    if name not in MODELS:
        raise UserError(f"there is no click model {name!r}; choose from {', '.join(MODELS)}")
    if online and name != "ubm":
        raise UserError("only ubm can be fitted online")
    return OnePassUbm(settings.relevance) if online else MODELS[name](settings.clickmodel)
