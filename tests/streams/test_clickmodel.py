import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

import clicktide
from clicktide.cli import build_app
from clicktide.errors import UserError

DATA = Path(__file__).parents[3] / "shared" / "data"
START = 1_700_000_000_000


def run(*arguments):
    return CliRunner().invoke(
        build_app(), ["clickmodel", *map(str, arguments)], catch_exceptions=False
    )


def results_of(*arguments):
    return json.loads(run(*arguments, "--json").stdout)


def write(path, pages):
    """Each page is its query, its items and its clicks."""
    events = []
    for number, (query, items, clicks) in enumerate(pages):
        ts, view = START + 1000 * number, f"v{number}"
        asked = {"query": query} if query else {}
        events.append({"type": "view", "ts": ts, "id": view, "items": list(items), **asked})
        events += [
            {"type": "click", "ts": ts + 1 + n, "view": view, "item": item}
            for n, item in enumerate(clicks)
        ]
    path.write_text("\n".join(map(json.dumps, events)))
    return path


@pytest.fixture
def log(tmp_path):
    return write(tmp_path / "log.jsonl", [("q", "abc", "b"), ("q", "bac", "cb")] * 20)


def test_dirt_is_handled_and_counted(tmp_path):
    pages = [
        ("q", "abc", "cac"),
        ("q", "aba", "az"),
        ("q", "a", ""),
        ("", "ab", "b"),
        ("", "a", "a"),
    ]
    path = write(tmp_path / "log.jsonl", pages)
    path.write_text(path.read_text() + "\nnonsense\n" + path.read_text().splitlines()[0])
    results = results_of(path, "--model", "ubm")
    assert results["counts"] == {
        "pages": 4,
        "clicks": 7,
        "repeated_clicks": 1,
        "orphan_clicks": 1,
        "repeated_items": 1,
        "views_left_out": 1,
        "duplicates": 1,
        "rejected": 1,
    }
    assert (results["train_pages"], results["test_pages"]) == (3, 1)
    assert results["click_order"]["jumps"] == {"2": 1}
    with pytest.warns(match="Rejected 1"):
        assert clicktide.read_pages(path).order.tolist() == [2, 0, 1, 1, 0, 0, 0, 0, 1]


def test_writes_predictions_that_match_the_scores_and_relevance_from_every_page(log, tmp_path):
    files = {name: tmp_path / f"{name}.csv" for name in ("predictions", "relevance", "labels")}
    files["labels"].write_text("query,item,label\nq,a,0\nq,b,2\nq,c,1\n")
    options = [each for name, path in files.items() for each in (f"--{name}", path)]
    results = results_of(log, *options, "--report", tmp_path / "report.html")
    assert len(results["models"]) == 10
    assert results["models"]["ubm"]["ndcg"] == 1

    predictions = pl.read_csv(files["predictions"])
    assert predictions.columns == ["model", "view", "rank", "p", "p_conditional"]
    clicks = np.tile([[0, 1, 0], [1, 0, 1]], (5, 1))
    for (name,), rows in predictions.group_by("model"):
        assert rows["view"].to_list() == [f"v{n}" for n in range(30, 40) for _ in range(3)]
        assert rows["rank"].to_list() == [1, 2, 3] * 10
        for column, score in (("p", "perplexity"), ("p_conditional", "conditional_perplexity")):
            chances = rows[column].to_numpy().reshape(10, 3)
            logs = np.log2(np.where(clicks, chances, 1 - chances))
            assert results["models"][name][score] == pytest.approx((2 ** -logs.mean(0)).mean())
        assert results["models"][name]["log_likelihood"] == pytest.approx(
            logs.sum() * np.log(2) / 10
        )

    bbm = pl.read_csv(files["relevance"], infer_schema_length=None).filter(model="bbm")
    assert bbm.select("item", "views", "clicks").rows() == [
        ("b", 40, 40),
        ("c", 40, 20),
        ("a", 40, 0),
    ]
    assert ((bbm["low"] < bbm["relevance"]) & (bbm["relevance"] < bbm["high"])).all()
    assert "Jumps between clicks" in (tmp_path / "report.html").read_text()


def test_prints_a_table_and_the_jumps(log):
    output = run(log, "--online").stdout
    assert "ubm (online)" in output
    assert "20 (100.0%) were out of order" in output


def test_reads_the_yandex_challenge_format(tmp_path):
    lines = [f"{n}\t0\tQ\t8\t2\t11\t12\t13\n{n}\t5\tC\t13\n{n}\t9\tC\t11\n" for n in range(8)]
    (path := tmp_path / "clicks.txt").write_text("".join(lines))
    results = results_of(path, "--model", "dbn")
    assert (results["counts"]["pages"], results["click_order"]["jumps"]) == (8, {"2": 8})


def test_views_of_one_item_show_the_bias_of_their_positions():
    rng = np.random.default_rng(0)
    position = rng.integers(1, 3, 4000)
    clicked = rng.random(4000) < 0.6 / position
    frame = pl.DataFrame(
        {"ts": START + np.arange(4000), "item": "a", "position": position, "clicked": clicked * 1}
    )
    scores = clicktide.compare_click_models(frame, models="pbm").results["models"]["pbm"]
    assert scores["examination"] == pytest.approx({"1": 1, "2": 0.5}, abs=0.06)


def test_python_api(log):
    pages = clicktide.read_pages(log)
    model = clicktide.fit_click_model(pages[:30], "dbn")
    assert model.relevance()["item"].to_list()[-1] == "a"
    b, a = model.relevance_of("q", ["b", "a"])
    assert b > a
    assert model.relevance_of(" q\xa0", ["b", "a"]) == [b, a]
    assert len(model.predict(model.sample(pages[30:], seed=0))) == 30
    assert model.score(log) == model.score(pages)
    assert pages[1:2].to_frame().rows() == [
        ("v1", "q", 1, "b", 2),
        ("v1", "q", 2, "a", 0),
        ("v1", "q", 3, "c", 1),
    ]
    assert model.sample(log).to_frame().drop("order").equals(pages.to_frame().drop("order"))
    comparison = clicktide.compare_click_models(pages, models=["dbn", "pbm"])
    assert comparison.table["log_likelihood"][0] == model.score(pages[30:])["log_likelihood"]


def test_pages_too_long_for_nonlinear_leave_it_out(tmp_path):
    path = write(tmp_path / "log.jsonl", [("q", map(str, range(150)), ["120"]) for _ in range(4)])
    results = results_of(path)
    assert (len(results["models"]), list(results["skipped"])) == (9, ["nonlinear"])
    with pytest.raises(UserError, match="up to 100 items"):
        run(path, "--model", "nonlinear")
    short = write(tmp_path / "short.jsonl", [("q", "ab", "a")])
    with pytest.raises(UserError, match="up to 100 items"):
        clicktide.fit_click_model(short, "nonlinear").predict(path)


def test_mistakes_get_one_line(log, tmp_path):
    (labels := tmp_path / "labels.csv").write_text("query,item,label\nother,a,1\n")
    for arguments, message in [
        ((log, "--model", "ubn"), "no click model 'ubn'"),
        ((log, "--model", "dbn", "--online"), "only ubm"),
        ((log, "--labels", labels), "no labelled query"),
        ((log, "--relevance", log), "already an input"),
        ((write(tmp_path / "one.jsonl", [("q", "ab", "")]),), "too few"),
    ]:
        with pytest.raises(UserError, match=message):
            run(*arguments)


@pytest.mark.skipif(not DATA.exists(), reason="needs the real logs")
@pytest.mark.parametrize(
    ("name", "reference", "margin", "several"),
    [("yandex", 1.39625, 0.008, 8938), ("trec-session", 1.17381, 0, 298)],
)
def test_real_logs(name, reference, margin, several):
    train, test = (clicktide.read_pages(DATA / name / f"{n}.jsonl.gz") for n in ("train", "test"))

    def scores(model, **options):
        return clicktide.fit_click_model(train, model, **options).score(test)

    def perplexity(model, **options):
        return scores(model, **options)["conditional_perplexity"]

    pyclick = perplexity("ubm", settings={"clickmodel.priors": "pyclick"})
    assert pyclick == pytest.approx(reference, abs=1e-5)
    assert perplexity("ubm") <= reference
    assert perplexity("ubm", online=True) == pytest.approx(reference, abs=0.005)
    assert perplexity("gcm") <= reference - margin
    order = clicktide.compare_click_models(train, test, models="pbm").results["click_order"]
    assert order["multi_click_pages"] == several
    if name == "yandex":
        assert order["out_of_order_pages"] == 3157
        assert scores("nonlinear")["log_likelihood"] > scores("ubm")["log_likelihood"]
