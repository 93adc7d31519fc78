"""Click models from file to fitted model, against clax's UBM.

    python -m benchmarks.clickmodels [--pages N]... [--model NAME]... [--clax-pages N]

The log is a Parquet table with a row for each page of ten results, and a query for every 50 pages.
Each size runs in a process of its own. Figures are CPU seconds over all threads, without start-up
or compiling, for Clicktide and clax alike. A model's time is that of reading plus that of its fit.
clax trains until its own early stopping ends it, which takes far more epochs on a small log.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.peers import python_with
from clicktide import fit_click_model, read_pages
from clicktide.clickmodels.loading import load_pages
from clicktide.logs import Log
from clicktide.outputs.tables import TableWriter
from clicktide.settings import Settings
from clicktide_core.clickmodels.models import MODELS
from clicktide_core.simulation.pages import browse

MATCHES, RESULTS, CHUNK = 15, 10, 100_000
CLAX = Path(__file__).parent / "jobs" / "clax_ubm.py"


def draw(pages: int) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Chunks of queries (by Zipf's law), items, and clicks (by the simulator's UBM)."""
    rng = np.random.default_rng(0)
    relevance = rng.beta(1, 4, (max(pages // 50, 1), MATCHES))
    for start in range(0, pages, CHUNK):
        size = min(CHUNK, pages - start)
        queries = ((len(relevance) + 1) ** rng.random(size)).astype(int) - 1
        shown = np.argsort(0.6 * rng.random((size, MATCHES)) - relevance[queries])[:, :RESULTS]
        attraction = relevance[queries[:, None], shown]
        clicks = browse(attraction, rng.random(shown.shape), search=True)
        yield queries, queries[:, None] * MATCHES + shown, clicks


def write_log(path: Path, pages: int) -> None:
    ids = pl.List(pl.Int64)
    schema = {"ts": pl.Int64, "query": pl.Int64, "items": ids, "clicked": ids}
    with TableWriter(path, schema) as table:
        for number, (queries, items, clicks) in enumerate(draw(pages)):
            times = 1_700_000_000_000 + 100 * (number * CHUNK + np.arange(len(items)))
            columns = [times, queries, items, np.where(clicks, items, -1)]
            frame = pl.DataFrame(dict(zip(schema, columns, strict=True))).cast(schema)
            table.write(frame.with_columns(pl.col("clicked").list.filter(pl.element() >= 0)))


def measure(folder: Path, names: list[str]) -> dict:
    small, settings = read_pages(folder / "small.parquet"), Settings()
    for name in names:
        fit_click_model(small, name)
    started = time.process_time()
    pages, _ = load_pages(Log(folder / "log.parquet", settings.input), settings)
    found = {"pages": len(pages), "read_seconds": time.process_time() - started, "models": {}}
    for name in names:
        started = time.process_time()
        MODELS[name]().fit(pages)
        fit = time.process_time() - started
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
        found["models"][name] = {"fit_seconds": fit, "peak_mb": peak}
    return found


def measure_clax(folder: Path, pages: int, batch: int) -> dict:
    """It gets its pages joined and numbered, which Clicktide has to do for itself."""
    queries, items, clicks = map(np.concatenate, zip(*draw(pages), strict=True))
    frame = pl.DataFrame({"query_id": queries, "query_doc_ids": items, "clicks": clicks * 1})
    lists = dict.fromkeys(("query_doc_ids", "clicks"), pl.List(pl.Int32))
    frame.cast(lists).write_parquet(folder / "part-0.parquet")
    sizes = map(str, (pages, items.max() + 1, batch))
    return last_line([python_with("clax"), CLAX, folder, *sizes])


def last_line(command: list) -> dict:
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return json.loads(output.splitlines()[-1])


def show(found: dict) -> None:
    pages, read, models = found["pages"], found["read_seconds"], found["models"]
    print(f"{pages:,} pages, read in {read:.1f} s")
    for name, each in models.items():
        seconds, ubm = read + each["fit_seconds"], read + models["ubm"]["fit_seconds"]
        print(
            f"  {name:<10}{seconds:7.1f} s{pages / seconds:12,.0f} pages/s"
            f"{seconds / ubm:6.1f} x ubm{each['peak_mb']:8,} MB at most so far",
            flush=True,
        )


def show_clax(clax: dict, ours: dict) -> None:
    rate, fit = clax["pages"] / clax["seconds"], ours["models"]["ubm"]["fit_seconds"]
    from_file, joined = (ours["pages"] / each / rate for each in (fit + ours["read_seconds"], fit))
    print(
        f"clax: {clax['pages']:,} pages in {clax['seconds']:.1f} s and {clax['epochs']} epochs, "
        f"{rate:,.0f} pages/s\nubm is {from_file:.0f} times as fast from its file, and "
        f"{joined:.0f} times from pages that are joined and numbered, as clax gets them"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, action="append")
    parser.add_argument("--model", choices=list(MODELS), action="append")
    parser.add_argument("--clax-pages", type=int, help="as the first --pages; 0 leaves clax out")
    parser.add_argument("--clax-batch", type=int, default=512)
    parser.add_argument("--measure", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    names = list(dict.fromkeys(["ubm", *(options.model or MODELS)]))
    if options.measure:
        print(json.dumps(measure(options.measure, names)))
        return

    sizes, runs = options.pages or [1_000_000], []
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        write_log(folder / "small.parquet", 500)
        for size in sizes:
            write_log(folder / "log.parquet", size)
            command = [sys.executable, "-m", "benchmarks.clickmodels", "--measure", folder]
            runs.append(last_line(command + [f"--model={name}" for name in names]))
            show(runs[-1])
        if size := sizes[0] if options.clax_pages is None else options.clax_pages:
            show_clax(measure_clax(folder, size, options.clax_batch), runs[0])


if __name__ == "__main__":
    main()
