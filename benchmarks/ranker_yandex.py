"""How often each kind of pair agrees with Yandex's relevance labels.

    python -m benchmarks.ranker_yandex [FOLDER]

A pair counts where both items have a label and the labels differ, so chance is 50%. A last table
needs no labels: on the log's last quarter, the clicks of items that stand away from their usual
rank, over those that each click model expects. A model that has the bias right gets 1 and 1.
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl

from clicktide.clickmodels.loading import load_pages
from clicktide.logs import Log
from clicktide.ranker.export import Export
from clicktide.settings import load_settings
from clicktide_core.clickmodels.models import MODELS
from clicktide_core.ranker.settings import RULES

YANDEX = Path(__file__).parents[2] / "shared/data/yandex"
COMPARED = "pbm", "bbm", "dbn", "dcm"


def table(pages, method, **changes):
    settings = load_settings(None, None, {f"ranker.{name}": v for name, v in changes.items()})
    return pl.concat(Export(pages, None, method, settings).frames())


def net(pairs):
    """Each pair's weight less its reverse's, which is what the ranker trains on."""
    back = pairs.select("query", preferred="other", other="preferred", weight=-pl.col("weight"))
    both = pl.concat([pairs.select(back.columns), back]).group_by("query", "preferred", "other")
    return both.agg(pl.col("weight").sum()).filter(pl.col("weight") > 0)


def higher(items):
    pairs = items.join(items, on="query").rename({"item": "preferred", "item_right": "other"})
    lead = pl.col("value") - pl.col("value_right")
    return pairs.with_columns(weight=lead).filter(lead > 0)


def drawn_pairs(samples):
    """Of two sampled items, the one with the larger share of positives is preferred."""
    share = (pl.col("label") * pl.col("count")).sum() / pl.col("count").sum()
    return higher(samples.group_by("query", "item").agg(value=share))


def shown_pairs(pages):
    """For reference, with no clicks at all: the item that was shown higher on average."""
    mean_rank = np.bincount(pages.pair, pages.ranks) / np.bincount(pages.pair)
    names = {name: pages.names.strings(pages.pairs[name]) for name in ("query", "item")}
    return higher(pl.DataFrame(names | {"value": -mean_rank}))


def kinds(pages):
    yield "shown higher", shown_pairs(pages)
    for rule in RULES:
        yield rule, table(pages, "order", rules=rule).with_columns(weight="count")
    yield "order, netted", net(table(pages, "order"))
    for model in COMPARED:
        yield f"aggregate, {model}", table(pages, "aggregate", click_model=model)
    for sampling in ("random", "position"):
        yield f"sampling, {sampling}", drawn_pairs(table(pages, "sampling", sampling=sampling))


def show_moved_items(pages):
    early, late = pages[: len(pages) * 3 // 4], pages[len(pages) * 3 // 4 :]
    views, ranks = (np.bincount(early.pair, each, len(pages.pairs)) for each in (None, early.ranks))
    drop = np.where(views[late.pair] > 20, late.ranks - (ranks / views.clip(1))[late.pair], 0)
    print(f"\n{'model':<20}{'moved up':>10}{'moved down':>12}")
    for name in COMPARED:
        expected = MODELS[name]().fit(early).predict(late).plain
        up, down = ((late.order[m] > 0).sum() / expected[m].sum() for m in (drop < -1, drop > 1))
        print(f"{name:<20}{up:>10.2f}{down:>12.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, nargs="?", default=YANDEX)
    folder, settings = parser.parse_args().folder, load_settings()
    pages, _ = load_pages(Log(folder / "train.jsonl.gz", settings.input), settings)
    labels = pl.read_csv(folder / "labels.csv", schema_overrides={"item": pl.String})
    print(f"{'kind':<20}{'pairs':>6}{'agree':>8}{'by weight':>11}{'95% interval':>16}")
    for name, pairs in kinds(pages):
        for side in ("preferred", "other"):
            named = labels.rename({"item": side, "label": f"{side}_label"})
            pairs = pairs.join(named, on=["query", side])
        lead = pl.col("preferred_label") - pl.col("other_label")
        pairs = pairs.filter(lead != 0).with_columns(agrees=lead > 0)
        sums = pairs.group_by("query").agg(
            pl.col("weight").dot("agrees").alias("won"), pl.sum("weight")
        )
        won, total = sums.sort("query").select("won", "weight").to_numpy().T
        draws = np.random.default_rng(0).integers(len(won), size=(2000, len(won)))
        low, high = np.quantile(won[draws].sum(1) / total[draws].sum(1), [0.025, 0.975])
        shares = f"{pairs['agrees'].mean():>8.0%}{won.sum() / total.sum():>11.0%}"
        print(f"{name:<20}{len(pairs):>6}{shares}{f'{low:.0%} to {high:.0%}':>16}")
    show_moved_items(pages)


if __name__ == "__main__":
    main()
