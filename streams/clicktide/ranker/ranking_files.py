"""Writing graded documents as the text files that LightGBM and XGBoost rank from."""

from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
import polars as pl
import pyarrow as pa

from clicktide.outputs.files import replacing
from clicktide.ranker.svmlight import FeatureFile
from clicktide_core.arrays.kernels import Floats, Ints
from clicktide_core.ranker.documents import Sparse

LARGEST_GROUP = 10_000  # LightGBM refuses more rows for one query
_ROWS_AT_ONCE = 10_000


def ranking_paths(out: Path) -> dict[str, Path]:
    """Beside the table. LightGBM looks for the group sizes under its file's name plus .query."""
    stem = Path(out.name.removesuffix(".gz")).stem
    endings = {"lightgbm": "lightgbm", "lightgbm_groups": "lightgbm.query", "xgboost": "xgboost"}
    return {name: out.with_name(f"{stem}.{ending}") for name, ending in endings.items()}


def write_ranking_files(
    out: Path, file: FeatureFile, rows: Ints, grades: Ints, extra: Floats | None
) -> dict[str, Any]:
    """`extra` is one more feature for each of the file's rows. Says what was written."""
    features = file.documents.features
    extra_number = int(features.indices.max(initial=0)) + 1
    parts = (pl.len() - 1) // LARGEST_GROUP + 1
    graded = (
        pl.DataFrame({"row": rows, "grade": grades, "query": file.documents.query[rows]})
        .filter(pl.col("grade").n_unique().over("query") > 1)
        .sort("query", "row")
        .with_columns(part=(pl.int_range(pl.len()) % parts).over("query"))
        .sort("query", "part", "row")
        .with_columns(qid=pl.struct("query", "part").rle_id() + 1)
    )
    paths = ranking_paths(out)
    with (
        replacing(paths["lightgbm"]) as lightgbm,
        replacing(paths["lightgbm_groups"]) as groups,
        replacing(paths["xgboost"]) as xgboost,
    ):
        sizes = np.bincount(graded["qid"])[1:]
        groups.write("".join(f"{size}\n" for size in sizes).encode())
        for block in graded.iter_slices(_ROWS_AT_ONCE):
            at = block["row"].to_numpy()
            texts = _as_text(features[at])
            if extra is not None:
                texts += f" {extra_number}:" + pl.Series(extra[at]).cast(pl.String)
            lines = zip(
                block["grade"],
                block["qid"],
                texts,
                file.lines[at]["item"],
                file.lines[at]["query"],
                strict=True,
            )
            for grade, qid, text, item, query in lines:
                lightgbm.write(f"{grade} {text}\n".encode())
                names = f"item={quote(item, safe='')} query={quote(query, safe='')}"
                xgboost.write(f"{grade} qid:{qid} {text} # {names}\n".encode())
    return {
        "files": {name: str(path) for name, path in paths.items()},
        "lines": len(graded),
        "groups": len(sizes),
        "relevance_feature": None if extra is None else extra_number,
    }


def _as_text(features: Sparse) -> pl.Series:
    cells = pl.DataFrame({"number": features.indices, "value": features.data})
    tokens = cells.select(pl.format("{}:{}", "number", "value")).to_series()
    lists = pa.LargeListArray.from_arrays(features.indptr.astype(np.int64), tokens.to_arrow())
    return pl.Series(lists).list.join(" ")
