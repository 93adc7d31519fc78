"""The tensor model as a River classifier."""

from hashlib import blake2b
from typing import Any

import numpy as np
from river import base

from clicktide.api.events import events_of
from clicktide.logs.settings import InputSettings
from clicktide_core.arrays.state import pack, unpack
from clicktide_core.audience.audience import Audience
from clicktide_core.audience.settings import AudienceSettings, TensorSettings
from clicktide_core.events import CLICK, FIRST_OF_TRIPLET, Events

_IDS = "user", "item", "ts"
_SECOND = 1000
_START = 10**12  # of the clock of examples that have no time


class TensorClassifier(base.Classifier):
    """The chance that a user clicks an item, from the crosses of their features.

    This is the pipeline's `personal` scheme, fed one view at a time. In an example, `user` and
    `item` are ids, `ts` is the time, the names that start with `item_` are the item's features,
    and all others are the user's. Each is optional. Features need no scaling or encoding.

    Parameters
    ----------
    prior_variance
        Of each weight of a cross. Smaller values learn more cautiously.
    max_users
        Beyond this many, those who were seen longest ago are forgotten.
    max_items
        The same for items. With no `item`, each set of item features is one.

    Examples
    --------
    >>> model = TensorClassifier()
    >>> for clicked in [True, False, False, False] * 100:
    ...     model.learn_one({"gender": "female", "item_topic": "music"}, clicked)
    >>> model.predict_one({"gender": "female", "item_topic": "music"})
    False

    References
    ----------
    Chu et al., "A Case Study of Behavior-driven Conjoint Analysis on Yahoo! Front Page Today
    Module", KDD 2009.

    """

    def __init__(
        self, prior_variance: float = 1.0, max_users: int = 1_000_000, max_items: int = 100_000
    ) -> None:
        self.prior_variance = prior_variance
        self.max_users = max_users
        self.max_items = max_items
        self._audience = Audience(
            AudienceSettings(
                schemes=("personal",),
                max_users=max_users,
                max_items=max_items,
                tensor=TensorSettings(prior_variance=prior_variance),
            )
        )

    def learn_one(self, x: dict[Any, Any], y: Any) -> None:
        if y not in (0, 1):
            raise ValueError(f"a label says whether the item was clicked, so it cannot be {y!r}")
        # As a shard would send them: the view opens a triplet, and its click is a copy of it.
        events = self._events(x)[np.array([0, 1, 1][: 3 if y else 2])]
        events.links["mark"] = 1
        events.rows["kind"][2:], events.rows["flags"][2:] = CLICK, FIRST_OF_TRIPLET
        self._learn(events)

    def predict_proba_one(self, x: dict[Any, Any], **_: Any) -> dict[Any, float]:
        events = self._events(x)
        item, view = events.rows["item"][:1].copy(), events.rows[1]
        if self._audience.items.table.find(item)[0] < 0:
            self._learn(events[:1])  # an item's features count once it has been announced
        own = events.features[view["features_at"] :][: view["n_features"]]
        chance = float(self._audience.rank("personal", int(view["user"]), own, item).ctr[0])
        return {False: 1 - chance, True: chance}

    def _events(self, x: dict[Any, Any]) -> Events:
        """The example's item event and its view."""
        of_user: dict[str, Any] = {}
        of_item: dict[str, Any] = {}
        for name in sorted(x.keys() - _IDS, key=str):
            (of_item if str(name).startswith("item_") else of_user)[str(name)] = x[name]
        stand_in = blake2b(repr(of_item).encode(), digest_size=8).hexdigest()
        shared = {
            "ts": x.get("ts") or (self._audience.as_of or _START) + _SECOND,
            "item": stand_in if x.get("item") is None else x["item"],
        }
        item = {"type": "item", "features": of_item, **shared}
        view = {"type": "view", "features": of_user, "user": x.get("user"), **shared}
        return events_of([item, view], InputSettings())

    def _learn(self, events: Events) -> None:
        self._audience.learn(events, np.ones(len(events.links), np.float32))

    def __getstate__(self) -> dict[str, Any]:
        state = _without_noise(self._audience.snapshot())
        return {"parameters": self._get_params(), "state": pack(state)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        TensorClassifier.__init__(self, **state["parameters"])
        self._audience.restore(unpack(state["state"]))


def _without_noise(state: Any) -> Any:
    """Zero the padding of records, since River tells models apart by their pickles' bytes."""
    if isinstance(state, dict):
        return {name: _without_noise(part) for name, part in state.items()}
    if not (isinstance(state, np.ndarray) and state.dtype.names):
        return state
    records = np.zeros(state.shape, state.dtype)
    for name in state.dtype.names:
        records[name] = state[name]
    return records
