import json

import lightgbm
import numpy as np
import polars as pl
import pytest
from sklearn.datasets import load_svmlight_file
from typer.testing import CliRunner

import clicktide
from benchmarks.ranker_letor import LETOR, run_split
from clicktide import Ranker, UserError
from clicktide.cli import build_app
from clicktide.ranker import ranking_files
from clicktide.ranker.svmlight import read_features
from clicktide_core.ndcg import ndcg

QUERIES, TESTED, JUDGED, ITEMS, VIEWS = 40, 12, 3, 6, 60
START, DAY = 1_700_000_000_000, 86_400_000
rng = np.random.default_rng(0)
X = rng.normal(size=(QUERIES, ITEMS, 8))
LABEL = np.digitize(X[..., 0] - X[..., 1] + 0.3 * X[..., 2], [0.3, 1.5])


def write_features(path, queries, judged):
    """Both files number their queries from 1, and the comments give the log's names."""
    lines = (
        f"{LABEL[q, i] if qid <= judged else -1} qid:{qid} "
        + " ".join(f"{j + 1}:{value}" for j, value in enumerate(X[q, i]))
        + f" # item=ad%20{i} query=shoes%20{q}\n"
        for qid, q in enumerate(queries, 1)
        for i in range(ITEMS)
    )
    path.write_text("".join(lines))
    return path


def page(ts, query, items, clicked, **more):
    view = {"type": "view", "ts": ts, "id": f"v{ts}", "query": query, "items": items, **more}
    clicks = [
        {"type": "click", "ts": ts + delay, "view": f"v{ts}", "item": item}
        for delay, item in enumerate(clicked, 1)
    ]
    return [view, *clicks]


def write_log(path, pages):
    path.write_text("".join(json.dumps(event) + "\n" for each in pages for event in each))
    return path


def site(test_clicks=True):
    """Items are shown in the order of feature 3, which says little of their relevance."""
    rng = np.random.default_rng(1)
    for view in range(VIEWS * QUERIES):
        q = view % QUERIES
        shown = np.argsort(-X[q, :, 2])
        chance = np.array([0.1, 0.4, 0.9])[LABEL[q, shown]] / np.arange(1, ITEMS + 1)
        clicked = shown[(rng.random(ITEMS) < chance) & (test_clicks or q >= TESTED)]
        context = {"match": ["exact" if i < 2 else "broad" for i in shown], "device": q % 2}
        names = ([f"ad {i}" for i in each] for each in (shown, clicked))
        yield page(START + 100 * view, f"shoes {q}", *names, context=context)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranker")
    return (
        write_log(folder / "log.jsonl", site()),
        write_features(folder / "train.svm", range(TESTED, QUERIES), JUDGED),
        write_features(folder / "test.svm", range(TESTED), TESTED),
    )


@pytest.fixture(scope="module")
def comparison(files):
    return clicktide.train_ranker(*files)


def run(*arguments):
    return CliRunner().invoke(build_app(), list(map(str, arguments)), catch_exceptions=False)


def test_clicks_make_a_better_ranker(comparison):
    methods = comparison.results["methods"]
    for name in ("order", "aggregate", "sampling"):
        assert methods[name]["ndcg"] > max(0.9, methods["editorial"]["ndcg"])
        low, high = methods[name]["interval"]["fisher"]
        assert 0 < low < methods[name]["change"]["fisher"] < high


def test_only_the_upward_rules_teach_the_reverse_of_the_shown_order(files, comparison):
    upward = clicktide.train_ranker(*files, settings={"ranker.rules": "skip-above"})
    assert upward.rankers["order"].weights[3] < 0 < comparison.rankers["order"].weights[3]


def test_scores_are_split_by_the_context_of_views_and_of_items(files, comparison):
    by = comparison.results["by"]
    sizes = {(f, v): (g["queries"], g["judgments"]) for f in by for v, g in by[f].items()}
    assert sizes == {
        ("device", "0"): (6, 36),
        ("device", "1"): (6, 36),
        ("match", "broad"): (12, 48),
        ("match", "exact"): (12, 24),
    }
    chances = comparison.rankers["order"].probability(X[:TESTED, :2].reshape(-1, 8))
    loss = -np.log(np.where(LABEL[:TESTED, :2].ravel() > 0, chances, 1 - chances)).mean()
    assert by["match"]["exact"]["methods"]["order"]["log_loss"] == pytest.approx(loss)
    with pytest.raises(UserError, match="they have 'device', 'match'"):
        clicktide.train_ranker(*files, by="mtach")


def test_nothing_of_a_test_query_reaches_the_rankers(files, comparison, tmp_path):
    log = write_log(tmp_path / "log.jsonl", site(test_clicks=False))
    leaky = tmp_path / "leaky.svm"
    leaky.write_text(files[1].read_text() + files[2].read_text())
    relabelled = write_features(tmp_path / "test.svm", range(TESTED), judged=2)
    other = clicktide.train_ranker(log, leaky, relabelled)
    assert other.results["counts"]["test_feature_lines"] == TESTED * ITEMS
    assert other.results["best"] == comparison.results["best"]
    for name, ranker in comparison.rankers.items():
        assert other.rankers[name].weights == ranker.weights
        assert other.rankers[name].linear.bias == ranker.linear.bias


def test_with_no_judgments_it_trains_saves_and_scores(files, tmp_path):
    log, _, test = files
    unjudged = write_features(tmp_path / "unjudged.svm", range(TESTED, QUERIES), judged=0)
    saved = tmp_path / "ranker.json"
    results = json.loads(
        run("ranker", log, "--features", unjudged, "--test", test, "--save", saved, "--json").stdout
    )
    assert not results["methods"]["editorial"]["trained"]
    ranker = Ranker.load(saved)
    scores = ranker.score_file(test)["score"].to_numpy()
    gains = ndcg(np.repeat(np.arange(TESTED), ITEMS), LABEL[:TESTED].ravel() * 1.0, scores)
    assert np.nanmean(gains) == pytest.approx(results["methods"][ranker.method]["ndcg"])
    assert np.nanmean(gains) > 0.9
    assert ranker.score(load_svmlight_file(test, query_id=True)[0]) == pytest.approx(scores)
    assert ranker.score([dict(enumerate(X[0, 0], 1)) | {99: 5}]) == pytest.approx(scores[:1])
    with pytest.raises(UserError, match="8 columns"):
        ranker.score(np.zeros((1, 9)))
    with pytest.raises(UserError, match="not a saved ranker"):
        Ranker.load(log)
    assert "no test judgments" in run("ranker", log, "--features", unjudged).stdout


def test_clicks_without_features_are_reported(files, tmp_path):
    pages = [page(START + 9 * i, "shoes 20", ["ad 1", "ghost"], ["ghost"]) for i in range(3)]
    log = write_log(tmp_path / "log.jsonl", pages)
    result = run("ranker", log, "--features", files[1], "--test", files[2])
    assert "no features, and so were not used: 3. The most are on 'ghost'" in result.stderr
    assert "NDCG@10" in result.stdout
    assert "weighted log loss" not in result.stdout  # no test query has a view
    with pytest.raises(UserError, match="nothing to learn from"):
        run("ranker", log, "--features", write_features(tmp_path / "f.svm", [20], judged=0))


def test_preferences_follow_the_time_of_clicks_and_leave_out_old_pages(tmp_path):
    log = write_log(
        tmp_path / "log.jsonl",
        [page(START, "q", list("abc"), "ac"), page(START + 9 * DAY, "q", list("abc"), "cb")],
    )
    out = tmp_path / "pairs.csv"

    def pairs(*options):
        run("preferences", log, "--out", out, *options)
        return sorted(pl.read_csv(out).select("rule", "preferred", "other", "count").rows())

    assert pairs("--rule", "earlier-click") == [
        ("earlier-click", *pair, 1) for pair in ("bc", "ca")
    ]
    assert pairs("--rule", "earlier-click", "--max-age", "8d") == [("earlier-click", "b", "c", 1)]
    with pytest.raises(UserError, match="skip-above"):
        pairs("--rule", "skip")
    labels = clicktide.preferences(log, "sampling", settings={"ranker.max_age": "8d"})
    assert labels.filter(label=0).rows() == [("q", "a", 0, 2)]


@pytest.mark.parametrize("method", ["order", "aggregate", "sampling"])
def test_lightgbm_learns_from_the_export(files, tmp_path, method):
    run(
        "preferences",
        files[0],
        "--out",
        tmp_path / "a.parquet",
        "--method",
        method,
        "--features",
        files[1],
        "--test",
        files[2],
    )
    queries = pl.read_parquet(tmp_path / "a.parquet")["query"].str.strip_prefix("shoes ")
    assert queries.cast(int).min() >= TESTED
    options = {"objective": "lambdarank", "min_data_in_leaf": 5, "verbose": -1, "num_threads": 1}
    data = lightgbm.Dataset(tmp_path / "a.lightgbm", free_raw_data=False)
    booster = lightgbm.train(options, data, 30)
    scores = booster.predict(np.pad(X[:TESTED].reshape(-1, 8), ((0, 0), (1, 0))), num_threads=1)
    query, label = np.repeat(np.arange(TESTED), ITEMS), LABEL[:TESTED].ravel() * 1.0
    shown = np.nanmean(ndcg(query, label, X[:TESTED, :, 2].ravel()))
    assert np.nanmean(ndcg(query, label, scores)) > shown + 0.1
    _, grades, qids = load_svmlight_file(tmp_path / "a.xgboost", query_id=True)
    assert grades.tolist() == data.get_label().tolist()
    assert np.bincount(qids)[1:].tolist() == data.get_group().tolist()


def test_relevance_as_a_feature_never_sees_the_clicks_that_it_is_graded_by(tmp_path, monkeypatch):
    monkeypatch.setattr(ranking_files, "LARGEST_GROUP", 2)
    orders = [list("abcab"[i % 3 :][:3]) for i in range(100)]
    pages = [page(START + 9 * i, "q", shown, "ab"[i // 50]) for i, shown in enumerate(orders)]
    log, features = write_log(tmp_path / "log.jsonl", pages), tmp_path / "f.svm"
    features.write_text("-1 qid:q 1:1 # a\n-1 qid:q 1:2 # b\n-1 qid:q # c\n")
    run(
        "preferences",
        log,
        "--out",
        tmp_path / "a.csv",
        "--features",
        features,
        "--relevance-feature",
    )
    written = read_features(tmp_path / "a.xgboost")
    assert written.lines.select("qid", "item").rows() == [("1", "a"), ("1", "c"), ("2", "b")]
    assert written.documents.label.tolist() == [0, 0, 4]
    relevance = written.documents.features[:, 2:3].toarray().ravel()
    assert relevance[0] > 0.8 > 0.3 > relevance[2]


@pytest.mark.skipif(not LETOR.exists(), reason="needs the LETOR sample")
def test_on_letor_clicks_close_half_the_gap_to_all_judgments():
    mean = pl.DataFrame([run_split(seed) for seed in range(5)]).mean().row(0, named=True)
    assert mean["shown"] < mean["editorial"] < mean["all judged"]
    assert mean["chosen"] - mean["editorial"] >= (mean["all judged"] - mean["editorial"]) / 2
