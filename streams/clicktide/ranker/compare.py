"""The work of `clicktide ranker`: train by every method, and compare them on the test file."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from clicktide.errors import UserError
from clicktide.ranker.groups import context_groups
from clicktide.ranker.inputs import Inputs, click_model
from clicktide.ranker.model import Ranker
from clicktide.settings import Settings
from clicktide_core.arrays.kernels import Ints
from clicktide_core.ranker.settings import METHODS
from clicktide_core.ranker.study import Exam, best_method, train_methods, views_of


@dataclass(frozen=True)
class Comparison:
    rankers: dict[str, Ranker]  # by method
    results: dict[str, Any]  # as `clicktide ranker --json` prints them

    @property
    def best(self) -> Ranker:
        """The ranker that validation chose. The test file has no say."""
        return self.rankers[self.results["best"]]


def compare_methods(
    inputs: Inputs, settings: Settings, by: Sequence[str], progress: Callable[[str, float], None]
) -> Comparison:
    assert inputs.features
    documents, test = inputs.features.documents, inputs.test
    if by and not test:
        raise UserError("a split by context needs a test file")
    groups = context_groups(inputs.test_pages, test, by) if test else {}
    trained = train_methods(
        inputs.pages,
        documents,
        click_model(settings, inputs.pages),
        settings.ranker,
        lambda method: progress(f"Training {method}", METHODS.index(method) / len(METHODS)),
    )
    if not any(each.model.weights.any() for each in trained.values()):
        raise UserError(
            "there is nothing to learn from: no query has two different judgments, and no click "
            "is on an item whose features differ from another's (each line's qid or query= must "
            "be the log's query, and its comment the log's item)"
        )

    exam = Exam(trained, test.documents if test else documents[:0], settings.ranker)
    views = views_of(inputs.test_pages, exam.test.query_key)

    def scored(rows: Ints) -> dict[str, Any]:
        judged = rows[exam.test.judged[rows]]
        queries = len(np.unique(exam.test.query[judged]))
        methods = exam.on(judged, views[judged])
        return {"queries": queries, "judgments": len(judged), "methods": methods}

    overall = scored(np.arange(len(exam.test)))
    methods = overall.pop("methods")
    for name, each in trained.items():
        methods[name] |= {
            "trained": bool(each.model.weights.any()),
            "click_queries": each.click_queries,
            "click_weight": each.click_weight,
            "validation_ndcg": float(each.validation.mean()) if len(each.validation) else None,
        }
    results = inputs.report | {
        "test": overall,
        "methods": methods,
        "best": best_method(trained),
        "by": {
            field: {value: scored(rows) for value, rows in values.items()}
            for field, values in groups.items()
        },
    }
    return Comparison({name: Ranker(name, each.model) for name, each in trained.items()}, results)
