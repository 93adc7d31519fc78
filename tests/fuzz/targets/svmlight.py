"""SVMlight feature files."""

from pathlib import Path

import numpy as np

from clicktide.ranker.svmlight import read_features

SEEDS = [
    b"2 qid:1 1:0.5 3:-2e1 # a\n0 qid:1 2:1 # b\n-1 qid:2 0:1 7:.25 # c\n",
    b"0 qid:18 1:0.05 2:1.000000 #docid = GX004-93-70 inc = 0.04 prob = 0.86\r\n",
    b"# heading\n\n1 qid:x 9:1 2:3 # item=a%20b query=caf%C3%A9 match=broad\n1 qid:x\n",
]


def run(data: bytes, folder: Path) -> None:
    path = folder / "features.svm"
    path.write_bytes(data)
    file = read_features(path)
    assert len(file.documents) == len(file.lines) == file.documents.features.shape[0]
    assert np.isfinite(file.documents.features.data).all()
    assert file.rows_of(file).all()
    assert all(row < len(file.lines) for _, _, row in file.context())
