"""How much of the gap between few judgments and all of them simulated clicks close, on LETOR.

    python -m benchmarks.ranker_letor [--splits 5] [--views 100] [--shown-by 25] [--noise 0]

Each split tests on 30% of the queries and keeps the judgments of 5% of the rest. Every query's top
ten by one feature (25 is BM25) is shown `views` times. Rank k is looked at with chance 1/k, and a
document that is looked at is clicked with chance 0.1, 0.4 or 1, by its label.
"""

import argparse
import gzip
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import clicktide
from clicktide.ranker.svmlight import read_features
from clicktide_core.ndcg import ndcg

LETOR = Path(__file__).parents[2] / "shared/data/letor/mq2008.txt.gz"
APPEAL = np.array([0.1, 0.4, 1.0])


def write_split(folder, seed, source=LETOR, views=100, shown_by=25, noise=0.0):
    """Write few.svm, all.svm, test.svm and log.parquet. Returns the shown ranking's test NDCG."""
    rng = np.random.default_rng(seed)
    file = read_features(source)
    documents, lines = file.documents, np.array(gzip.decompress(source.read_bytes()).splitlines())
    queries = rng.permutation(documents.query.max() + 1)
    tested, training = np.split(queries, [round(0.3 * len(queries))])
    is_test = np.isin(documents.query, tested)
    is_judged = np.isin(documents.query, training[: round(0.05 * len(training))])
    hidden = np.array([b"-1 " + line.partition(b" ")[2] for line in lines])
    few = np.where(is_judged, lines, hidden)
    for name, kept in (("few", few[~is_test]), ("all", lines[~is_test]), ("test", lines[is_test])):
        (folder / f"{name}.svm").write_bytes(b"\n".join(kept))

    score = documents.features[:, shown_by : shown_by + 1].toarray()[:, 0]
    score = score / score.std() + 1e-6 * rng.normal(size=len(score))
    names, pages = file.lines["item"].to_numpy(), []
    for query in queries:
        rows = np.flatnonzero(documents.query == query)
        jitter = noise * rng.normal(size=(views, len(rows)))
        shown = rows[np.argsort(-(score[rows] + jitter))[:, :10]]
        chance = APPEAL[documents.label[shown].astype(int)] / np.arange(1, shown.shape[1] + 1)
        text = file.lines["query"][int(rows[0])]
        for items, clicked in zip(names[shown], rng.random(shown.shape) < chance, strict=True):
            pages.append((text, items.tolist(), items[clicked].tolist()))
    schema = {"query": pl.String, "items": pl.List(pl.String), "clicked": pl.List(pl.String)}
    times = 1_700_000_000_000 + 1000 * rng.permutation(len(pages))
    log = pl.DataFrame(pages, schema, orient="row").with_columns(ts=times)
    log.write_parquet(folder / "log.parquet")
    return np.nanmean(ndcg(documents.query, documents.label, score)[tested])


def run_split(seed, **world):
    """Test NDCG@10 of the shown ranking, each method, the chosen one, and all the judgments."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shown = write_split(folder, seed, **world)
        log, test = pl.read_parquet(folder / "log.parquet"), folder / "test.svm"
        few = clicktide.train_ranker(log, folder / "few.svm", test).results
        no_clicks = log.head(1).with_columns(pl.col("clicked").list.head(0))
        full = clicktide.train_ranker(no_clicks, folder / "all.svm", test).results
    scores = {name: method["ndcg"] for name, method in few["methods"].items()}
    everything = full["methods"]["editorial"]["ndcg"]
    return {"shown": shown, **scores, "chosen": scores[few["best"]], "all judged": everything}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--source", type=Path, default=LETOR, help="a gzipped LETOR file")
    parser.add_argument("--splits", type=int, default=5)
    parser.add_argument("--views", type=int, default=100, help="of each query")
    parser.add_argument("--shown-by", type=int, default=25, help="the feature that ranks the pages")
    parser.add_argument("--noise", type=float, default=0, help="in it, in standard deviations")
    world = vars(parser.parse_args())
    splits = pl.DataFrame([run_split(seed, **world) for seed in range(world.pop("splits"))])
    for count in sorted({min(5, len(splits)), len(splits)}):
        first = splits.head(count)
        gap = (first["all judged"] - first["editorial"]).mean()
        print(f"{count} splits   NDCG@10  from editorial (standard error)  share of the gap")
        for name in first.columns:
            gains = first[name] - first["editorial"]
            change = f"{gains.mean():+.4f} ({(gains.std() or 0) / count**0.5:.4f})"
            print(f"{name:<12}{first[name].mean():.4f}   {change:<33}{gains.mean() / gap:.0%}")


if __name__ == "__main__":
    main()
