import gzip
from urllib.parse import quote

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clicktide.errors import UserError
from clicktide.logs.words import respelled
from clicktide.ranker import svmlight
from clicktide.ranker.svmlight import read_features

SEEDED = settings(max_examples=100, derandomize=True, deadline=None, database=None)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("svmlight") / "f.svm"

    def read(content, **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_features(path, **options)

    return read


def features_of(file):
    matrix = file.documents.features
    spans = zip(matrix.indptr, matrix.indptr[1:], strict=False)
    return [dict(zip(matrix.indices[a:b], matrix.data[a:b], strict=True)) for a, b in spans]


def test_a_query_is_spelled_as_it_is_in_events(read):
    file = read("1 qid:1 1:1 # item=a query=cafe%CC%81%C2%A0noir%20")
    assert file.lines["query"].to_list() == ["caf\xe9 noir"]


def test_the_comment_names_the_item_in_any_of_its_forms(read):
    file = read(
        "# a heading\n"
        "2 qid:7 1:0.5 3:-2e1 # 007\n"
        "0 qid:7 2:1 #docid = GX01-4 inc = 1 prob = 0.2\n"
        "\n"
        "-1 qid:8 3:1 1:2 # item=a%20b%23 query=red%20shoes match=broad\n"
        "1 qid:8 # item=c+d\n"
        "1 qid:c# 1:1 # https://x.example/?item=3#top\n"
        "1 qid:9 1:1 # e query=blue hat\n"
        "0 qid:9 1:1"
    )
    assert file.lines.select("query", "item").rows() == [
        ("7", "007"),
        ("7", "GX01-4"),
        ("red shoes", "a b#"),
        ("red shoes", "c+d"),
        ("c#", "https://x.example/?item=3#top"),
        ("blue hat", "e"),
        ("blue hat", ""),
    ]
    np.testing.assert_equal(file.documents.label, [2, 0, np.nan, 1, 1, 1, 0])
    assert features_of(file)[:4] == [{1: 0.5, 3: -20}, {2: 1}, {1: 2, 3: 1}, {}]
    assert list(file.context()) == [("match", "broad", 2)]


def test_windows_text_and_compression(tmp_path):
    path = tmp_path / "f.svm.gz"
    path.write_bytes(gzip.compress("\ufeff1\tqid:é\t1:2 # a\r\n0 qid:é 1:3 # b\r\n".encode()))
    assert read_features(path).lines.select("query", "item").rows() == [("é", "a"), ("é", "b")]
    path.write_bytes(path.read_bytes()[:-12])
    with pytest.raises(UserError, match="cannot read"):
        read_features(path)


def test_another_label_can_mean_not_judged(read):
    assert read("9 qid:1 1:1\n1 qid:1 1:1", not_judged=9).documents.judged.tolist() == [False, True]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (b"1 1:0.5 # a", "expected LABEL qid:QUERY"),
        (b"good qid:1 1:0.5", "the label is 'good'"),
        (b"nan qid:1 1:0.5", "the label is 'nan'"),
        (b"-2 qid:1 1:0.5", "ranker.not_judged"),
        (b"1 qid:red shoes 1:0.5", "'shoes' is not NUMBER:VALUE"),
        (b"1 qid:1 -1:0.5", "is not NUMBER:VALUE"),
        (b"1 qid:1 99999999999999999999:1", "is not NUMBER:VALUE"),
        (b"1 qid:1 1:0,5", "'1:0,5' needs a value"),
        (b"1 qid:1 1:inf", "needs a value"),
        (b"1 qid:1 1:", "needs a value"),
        (b"1 qid:1 1:1 2:1 1:1", "repeats a feature"),
        (b"1 qid:1 1:1 # caf\xe9", "not UTF-8"),
        (b"1 qid:1 1:1 # item=caf%E9", "not UTF-8"),
        (b"1 qid:1" + b" " * 200, "longer than"),
    ],
)
def test_the_first_malformed_line_is_named(read, monkeypatch, line, reason):
    monkeypatch.setattr(svmlight, "_CHUNK", 40)
    monkeypatch.setattr(svmlight, "MAX_LINE", 100)
    with pytest.raises(UserError, match=f"f.svm, line 8: .*{reason}"):
        read(b"1 qid:1 1:1 # a\n" * 5 + b"\n# note\n" + line + b"\nworse\n")


def test_qids_match_between_files_only_without_the_querys_text(read):
    train = read("1 qid:1 # item=a query=x\n1 qid:2 # item=a query=y\n1 qid:3 # item=a query=x")
    assert train.rows_of(read("1 qid:1 # item=a query=y")).tolist() == [False, True, False]
    assert train.rows_of(read("1 qid:1 # a")).tolist() == [True, False, True]


names = st.text(st.characters(codec="utf-8"), min_size=1, max_size=6)
queries = names.map(respelled).filter(bool)
values = st.floats(-1e100, 1e100)
rows = st.tuples(
    st.integers(0, 4),
    queries,
    names,
    st.dictionaries(st.integers(0, 2**31 - 2), values, max_size=4),
)


@SEEDED
@given(st.lists(rows, min_size=1, max_size=5), st.sampled_from([" ", "\t", "  "]))
def test_what_is_written_is_read(read, written, space):
    file = read(
        "\n".join(
            space.join([str(label), f"qid:{number}", *(f"{k}:{v!r}" for k, v in features.items())])
            + f"{space}# query={quote(query)}{space}item={quote(item)}"
            for number, (label, query, item, features) in enumerate(written)
        )
    )
    columns = file.documents.label, file.lines["query"], file.lines["item"], features_of(file)
    assert list(zip(*columns, strict=True)) == written


pieces = st.sampled_from([*" \n\r:#=%-.e019\0\x85é", "qid:", "1 qid:1 ", "2:1 ", "item=", "docid"])


@SEEDED
@given(st.lists(pieces, max_size=20).map("".join) | st.binary(max_size=20))
def test_any_text_is_read_or_refused_in_one_line(read, text):
    try:
        file = read(b"1 qid:1 1:1 " + (text.encode() if isinstance(text, str) else text))
    except UserError as error:
        assert ", line " in str(error)
        assert len(str(error).splitlines()) == 1
    else:
        assert len(file.documents) == len(file.lines) >= 1
        assert np.isfinite(file.documents.features.data).all()
