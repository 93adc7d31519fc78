"""The pages and features that may be learned from, and counts of all that was left out."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from clicktide.clickmodels.fitted import checked_for
from clicktide.clickmodels.loading import load_pages
from clicktide.errors import UserError
from clicktide.logs import Log
from clicktide.ranker.svmlight import FeatureFile, read_features
from clicktide.settings import Settings
from clicktide_core.arrays.kernels import Ints
from clicktide_core.clickmodels.model import ClickModel
from clicktide_core.clickmodels.models import MODELS
from clicktide_core.clickmodels.pages import Pages
from clicktide_core.ranker.clicks import recent

_EXAMPLES = 5


@dataclass(frozen=True)
class Inputs:
    pages: Pages  # recent, and of no test query
    features: FeatureFile | None  # of no test query
    test: FeatureFile | None
    test_pages: Pages
    report: dict[str, Any]


def read_inputs(log: Log, settings: Settings, features: Path | None, test: Path | None) -> Inputs:
    """The feature files are read first, so that a bad line is found before a long log is."""
    log.progress("Reading features", 0)
    training, held_out = (
        read_features(path, settings.ranker.not_judged) if path else None
        for path in (features, test)
    )
    files = [file for file in (training, held_out) if file]
    test_queries = held_out.documents.query_key if held_out else np.zeros(0, np.int64)
    test_lines = 0
    if training and held_out:
        shared = training.rows_of(held_out)
        if shared.all():
            raise UserError(f"every query of {features} is in {test}, so none is left to train on")
        test_queries = np.append(test_queries, training.documents.query_key[shared])
        training, test_lines = training[~shared], int(shared.sum())

    everything, counts = load_pages(log, settings)
    pages = recent(everything, settings.ranker.max_age)
    is_test = np.isin(pages.rows["query"], test_queries)
    learned, tested = pages[~is_test] if is_test.any() else pages, pages[is_test]
    counts |= {
        "aged_pages": len(everything) - len(pages),
        "test_pages": len(tested),
        "test_feature_lines": test_lines,
    }
    inputs = Inputs(learned, training, held_out, tested, {"counts": counts})
    if not training:
        return inputs

    clicks = np.bincount(pages.pair[pages.order > 0], minlength=len(pages.pairs))
    for file in files:
        clicks[file.documents.find(pages.pairs["query"], pages.pairs["item"]) >= 0] = 0
    counts |= {
        "feature_lines": len(training.documents),
        "judgments": int(training.documents.judged.sum()),
        "clicks_without_features": int(clicks.sum()),
    }
    return replace(
        inputs, report=inputs.report | {"without_features": _most_clicked(pages, clicks)}
    )


def _most_clicked(pages: Pages, clicks: Ints) -> list[dict[str, Any]]:
    top = np.argsort(-clicks, kind="stable")[: min(_EXAMPLES, np.count_nonzero(clicks))]
    queries, items = (pages.names.strings(pages.pairs[name][top]) for name in ("query", "item"))
    return [
        {"query": query, "item": item, "clicks": count}
        for query, item, count in zip(queries, items, clicks[top].tolist(), strict=True)
    ]


def click_model(settings: Settings, pages: Pages) -> ClickModel:
    """The chosen model, not yet fitted, if it can take these pages."""
    model = MODELS[settings.ranker.click_model](settings.clickmodel)
    checked_for(model, pages)
    return model
