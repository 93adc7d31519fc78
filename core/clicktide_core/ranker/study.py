"""Training a ranker by each method, and comparing them on queries that none has seen."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from clicktide_core.arrays.kernels import Floats, Ints
from clicktide_core.arrays.table import Table
from clicktide_core.clickmodels.model import ClickModel
from clicktide_core.clickmodels.pages import Pages
from clicktide_core.ranker.aggregate import aggregate_pairs
from clicktide_core.ranker.clicks import Clicks
from clicktide_core.ranker.documents import Documents
from clicktide_core.ranker.linear import Design
from clicktide_core.ranker.metrics import compare
from clicktide_core.ranker.order import order_pairs
from clicktide_core.ranker.position import position_bias
from clicktide_core.ranker.preferences import Preferences
from clicktide_core.ranker.sampling import sample_labels
from clicktide_core.ranker.settings import RankerSettings
from clicktide_core.ranker.training import Trained, Trainer, choose


def train_methods(
    pages: Pages,
    documents: Documents,
    click_model: ClickModel,
    settings: RankerSettings,
    starting: Callable[[str], None] = lambda method: None,
) -> dict[str, Trained]:
    """Neither `pages` nor `documents` may hold a test query. `editorial` comes first."""
    design = Design(documents.features)
    rows = documents.find(pages.pairs["query"], pages.pairs["item"])
    clicks = Clicks(pages, position_bias(pages, (design, rows)))
    samples = sample_labels(clicks, settings).renumbered(rows, len(documents))
    trainer = Trainer(documents, design, samples, settings)

    # Items that are alike cancel out, so a query's net weight is no measure of its evidence.
    views = views_of(pages, documents.query_key)[np.unique(documents.query, return_index=True)[1]]

    def by_order() -> Preferences:
        blocks = (block for rule in settings.rule_names for block in order_pairs(clicks, rule))
        return Preferences.concat(block.renumbered(rows) for block in blocks).net()

    def by_relevance() -> Preferences:
        if not len(clicks.entry):
            return Preferences()
        return aggregate_pairs(clicks, click_model.fit(pages), settings).renumbered(rows)

    methods: dict[str, Callable[[], Trained]] = {
        "editorial": lambda: trainer.pairwise(Preferences()),
        "order": lambda: trainer.pairwise(by_order(), views),
        "aggregate": lambda: trainer.pairwise(by_relevance()),
        "sampling": trainer.binary,
    }
    trained = {}
    for name, train in methods.items():
        starting(name)
        trained[name] = train()
    return trained


def best_method(trained: Mapping[str, Trained]) -> str:
    """By validation, never by the test: the usual method, unless another is surely better.

    That is `aggregate`, or `order` where most queries are too rare for confident pairs.
    """
    enough = trained["aggregate"].click_queries * 2 >= trained["order"].click_queries
    names, gains = list(trained), np.array([each.validation for each in trained.values()])
    return names[choose(gains, names.index("aggregate" if enough else "order"))]


def views_of(pages: Pages, query_keys: Ints) -> Floats:
    """The number of pages of each query."""
    queries = Table()
    numbers = queries.intern(query_keys)
    views = np.bincount(queries.find(pages.rows["query"]) + 1, minlength=len(queries) + 1)
    return views[numbers + 1].astype(np.float64)


class Exam:
    """The methods' predictions for the test documents, to be scored on all of them or on some."""

    def __init__(
        self, trained: Mapping[str, Trained], test: Documents, settings: RankerSettings
    ) -> None:
        self.test, self._settings = test, settings
        self._models = {name: each.model for name, each in trained.items()}
        self._scores = {name: model.score(test.features) for name, model in self._models.items()}

    def on(self, rows: Ints, views: Floats) -> dict[str, dict[str, Any]]:
        """`rows` are judged, and `views` are those of each one's query."""
        test, settings = self.test, self._settings
        predictions = {
            name: (scores[rows], self._models[name].log_odds(scores[rows]))
            for name, scores in self._scores.items()
        }
        query, label = test.query[rows], test.label[rows]
        return compare(query, label, views, predictions, settings.relevant_from, settings.seed)
