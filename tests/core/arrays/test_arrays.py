import numpy as np
import pytest

from clicktide_core.arrays.deadlines import Deadlines
from clicktide_core.arrays.keys import key_of, mix_all
from clicktide_core.arrays.names import NameBook, Names
from clicktide_core.arrays.state import pack, unpack
from clicktide_core.arrays.table import Table


def test_keys_never_change():
    keys = np.array([key_of(""), key_of("u1"), key_of("żółć")])
    assert keys.tolist() == [0, 8169491770928374175, 5458383520726417502]
    assert mix_all(keys, keys[::-1].copy()).tolist() == [
        0,
        -5349570485339201555,
        -5760888726472026486,
    ]


def test_a_table_numbers_keys_as_a_dict_does_while_it_grows_and_shrinks():
    random, table, numbers = np.random.default_rng(0), Table(np.int64), {}
    for _ in range(8):
        keys = random.integers(1, 9000, 3000) << random.choice([0, 33])
        assert table.intern(keys).tolist() == [numbers.setdefault(k, len(numbers)) for k in keys]
        table.rows[:] = table.keys
        table.keep(table.keys % 5 != 0)
        numbers = {key: n for n, key in enumerate(key for key in numbers if key % 5)}
        assert table.find(keys).tolist() == [numbers.get(key, -1) for key in keys]
        assert table.rows.tolist() == list(numbers)
    assert table.intern(np.array([0])).tolist() == [-1]


def test_a_book_keeps_the_names_that_are_recent_or_spared():
    strings, book = ["old", "spared", "", "naïve\0text", "old"], NameBook()
    keys, names = Names.from_strings(strings)
    book.add(names, used=1)
    book.add(names.select(keys[3:4]), used=5)
    assert book.strings(keys) == strings
    book.forget(used_before=2, spare=keys[1:2])
    assert book.strings(keys) == ["", "spared", "", "naïve\0text", ""]


def test_each_deadline_falls_due_once():
    times, deadlines = np.random.default_rng(0).permutation(5000), Deadlines()
    deadlines.add(times[:1500])
    assert sorted(times[deadlines.pop(100)]) == sorted(times[:1500][times[:1500] < 100])
    deadlines.add(times[1500:])
    assert len(deadlines.pop(100)) == np.count_nonzero(times[1500:] < 100)
    assert sorted(times[deadlines.pop(2000)]) == list(range(100, 2000))


def test_state_keeps_records_and_refuses_objects():
    records = np.array([(1, 2.5)], [("a", "i8"), ("b", "f4")])
    restored = unpack(pack({"records": records, "n": np.int64(3)}))
    assert (restored["records"].tolist(), restored["n"]) == ([(1, 2.5)], 3)
    with pytest.raises(ValueError, match="Object arrays"):
        pack({"objects": np.array([object()])})


def test_large_arrays_are_stored_in_pieces(monkeypatch):
    monkeypatch.setattr("clicktide_core.arrays.state._LARGEST", 100)
    rows = np.array([(n, n % 2) for n in range(50)], np.dtype("i8,?", align=True))
    (restored,) = unpack(pack({"parts": [{"rows": rows}]}))["parts"]
    assert restored["rows"].dtype == rows.dtype
    assert restored["rows"].tolist() == rows.tolist()


def test_large_bytes_are_stored_in_pieces(monkeypatch):
    monkeypatch.setattr("clicktide_core.arrays.state._LARGEST", 100)
    state = {"views": {"arrays": [bytes(range(250))]}}
    assert bytes(range(101)) not in pack(state)
    assert unpack(pack(state)) == state
