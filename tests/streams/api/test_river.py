import pickle

import pytest
from river import checks

from clicktide import TensorClassifier
from tests.streams.history.rig import tastes_frame


def test_it_passes_rivers_checks():
    assert not TensorClassifier()._unit_test_skips()
    checks.check_estimator(TensorClassifier())


def test_it_learns_a_cross_that_holds_for_new_users_and_items():
    model = TensorClassifier()
    for row in tastes_frame(2500, liking=7).select("geo", "item", "item_topic", "clicked").rows():
        model.learn_one(dict(zip(("geo", "item", "item_topic"), row, strict=False)), row[3])
    model = pickle.loads(pickle.dumps(model))

    def chance(place, topic):
        return model.predict_proba_one({"geo": f"near {place}", "item_topic": topic})[True]

    assert chance("music", "music") > 2 * chance("music", "sports")
    assert chance("sports", "sports") > 2 * chance("sports", "music")
    with pytest.raises(ValueError, match="clicked"):
        model.learn_one({}, "no")
