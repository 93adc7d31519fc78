"""The routes, over real HTTP."""

import asyncio
import gzip
import json
import random
from collections import Counter
from itertools import takewhile

import numpy as np
import pytest

from clicktide import snapshots
from clicktide.errors import UserError
from clicktide.history.replay import feature_codes
from clicktide.logs.settings import InputSettings
from clicktide.outputs.topics import Publisher
from clicktide.serve import routes
from clicktide.serve.app import make_app, run_app
from clicktide.serve.backend import SavedBackend
from clicktide.serve.candidates import keys_of, ranked_json
from clicktide.serve.feed import Feed
from clicktide.serve.ranking import Ranker, RankRequest
from clicktide.serve.settings import ServeSettings
from clicktide.settings import Settings, load_settings
from clicktide_core.arrays.keys import key_of
from tests.streams.serve.rig import START, MemoryBackend, history, serving, updates, wait_for

CARS, ARTS = {"a0", "a2", "a4"}, {"a1", "a3", "a5"}
VIEW = {"type": "view", "ts": START, "item": "a1"}


@pytest.fixture(scope="module")
def backend():
    return MemoryBackend(history())


@pytest.fixture(scope="module")
def client(backend):
    with serving(backend) as client:
        yield client


def names(ranking):
    return [each["item"] for each in ranking["items"]]


def test_known_users_and_given_features_get_their_own_stories(client):
    for visitor, liked in [
        ({"user": "u0"}, CARS),
        ({"user": "u1"}, ARTS),
        ({"features": {"gender": "female"}}, CARS),
        ({"user": "u0", "features": {"gender": "male"}}, ARTS),
    ]:
        ranking = client.rank(**visitor, bucket="tensor", k=3, explain=True)
        assert set(names(ranking)) == liked
        assert ranking["reasons"]["segment"] == ranking["segment"]
        for each in ranking["items"]:
            assert 0.2 < each["low"] <= each["ctr"] <= each["high"] < 0.6
            assert each["title"] == each["item"]


def test_a_user_has_one_bucket_and_one_segment_and_each_answer_its_own_id(client):
    rankings = [client.rank(user=user) for user in (7, "7") * 5]
    assert len({each["bucket"] for each in rankings}) == 1
    assert len({each["id"] for each in rankings}) == 10
    for user in "u0", "u1":
        buckets = "random", "emp", "tensor"
        assert len({client.rank(user=user, bucket=each)["segment"] for each in buckets}) == 1


@pytest.mark.parametrize("bucket", ["random", "emp", "tensor"])
def test_candidates_are_the_active_or_the_given_items_and_never_a_retired_one(client, bucket):
    assert set(names(client.rank(bucket=bucket))) == {*CARS, *ARTS, "7"}
    given = client.rank(bucket=bucket, items=["a1", "gone", 7, "7", "a1", "new \0 é"])
    assert sorted(names(given)) == ["7", "a1", "new \0 é"]
    for items in [], ["gone"]:
        empty = client.rank(bucket=bucket, items=items)
        assert (empty["items"], empty["propensity"]) == ([], None)


def test_codes_in_features_mean_what_they_do_in_events(backend):
    settings = Settings(input=InputSettings(values={"gender": {"1": "female", "2": "male"}}))
    with serving(backend, settings) as client:
        for code, liked in (1, CARS), (2, ARTS):
            ranking = client.rank(features={"gender": code}, bucket="tensor", k=3, explain=True)
            assert set(names(ranking)) == liked


def test_any_names_come_back_with_their_own_rates():
    rng = random.Random(0)
    for count in 1, 2, 50, 3000:
        given = ["".join(rng.choices('"\\,]\n\0é😀a', k=rng.randint(1, 5))) for _ in range(count)]
        named, _ = keys_of(given)
        assert named.tolist() == list(map(key_of, given))
        distinct = rng.sample(sorted(set(given)), len(set(given)))
        rates = np.array(
            [rng.choices([0, 1, 0.9999999, 3e-5, rng.random()], k=3) for _ in distinct]
        )
        places = np.arange(len(distinct))[::-1].copy()
        text = ranked_json(given, named, places, keys_of(distinct)[0], *rates.T.astype(float, "C"))
        items = json.loads(bytes(text))[::-1]
        assert [each.pop("item") for each in items] == distinct
        assert [list(each.values()) for each in items] == pytest.approx(rates, abs=5.1e-7)


def test_a_new_story_is_explored_as_often_as_its_propensity_says(backend):
    ranker = Ranker(backend.learner, Settings(), seed=0)
    request = RankRequest(user="u0", items=["a0", "a1", "gone", "new", "a0"], bucket="tensor", k=1)
    rankings = [ranker.rank(request) for _ in range(10_000)]
    seen = Counter((json.loads(bytes(r.items))[0]["item"], r.propensity) for r in rankings)
    assert sorted(item for item, _ in seen) == ["a0", "a1", "new"]
    assert sum(propensity for _, propensity in seen) == pytest.approx(1, abs=1e-12)
    for (_, propensity), count in seen.items():
        assert abs(count - 10_000 * propensity) < 4 * (10_000 * propensity) ** 0.5


def test_propensities_are_of_the_candidates_that_remain(client):
    rankings = [client.rank(bucket="random", items=["a1", "gone", "a2", "a2"]) for _ in range(40)]
    assert {each["propensity"] for each in rankings} == {0.5}
    assert set(Counter(names(each)[0] for each in rankings)) == {"a1", "a2"}


def test_a_query_is_ranked_by_relevance(client):
    for request in {}, {"items": ["r1", "gone", "r2"]}:
        ranking = client.rank(query="shoes", explain=True, **request)
        assert (ranking["scheme"], names(ranking)) == ("relevance", ["r2", "r1"])
        assert ranking["reasons"]["known_query"]
    assert not client.rank(query="boots", explain=True)["reasons"]["known_query"]


def test_a_query_is_spelled_as_it_is_in_events():
    typed = " cafe\u0301\xa0noir "
    view = {"type": "view", "ts": START, "query": typed, "items": ["r1", "r2"]}
    later = {"type": "view", "ts": START + 3_600_000, "item": "a"}
    with serving(MemoryBackend([view, later])) as client:
        for query in typed, "caf\xe9 noir":
            assert sorted(names(client.rank(query=query))) == ["r1", "r2"]


def test_ranking_changes_nothing(client, backend):
    before = Publisher(backend.learner).updates(0, everything=True)
    client.rank(user="new", features={"shoe": 9, "geo": "here"}, items=["new"], explain=True)
    client.rank(query="new")
    assert Publisher(backend.learner).updates(0, everything=True) == before


@pytest.mark.parametrize(
    "body",
    [
        b"{",
        b"[]",
        b'{"user": "\xff"}',
        b'{"k": 0}',
        b'{"items": "a"}',
        b'{"items": [""]}',
        b'{"bucket": "none"}',
        b'{"features": {"a": {"b": 1}}}',
        b'{"features": {"a": 1e999}}',
        b'{"features": {"a": ' + b"[" * 100_000,
        json.dumps({"items": list(range(10_001))}).encode(),
    ],
    ids=lambda body: repr(body[:30]),
)
def test_a_malformed_request_is_refused(client, body):
    status, answer = client.ask("POST", "/v1/rank", body)
    assert status == 400
    assert 0 < len(answer["error"]) < 300


@pytest.mark.parametrize("path", ["/v1/rank", "/v1/events"])
def test_an_oversized_body_is_refused_unread(client, path):
    assert client.ask("POST", path, Content_Length=str(10**9))[0] == 413


def test_a_body_of_unknown_size_is_cut_off(client):
    assert client.ask("POST", "/v1/rank", iter([b" " * 600_000] * 2))[0] == 413


def test_a_compressed_body_counts_at_its_full_size(client):
    def status(body):
        return client.ask("POST", "/v1/rank", body, Content_Encoding="gzip")[0]

    assert status(gzip.compress(b"{}" + b" " * 500_000)) == 200
    assert status(gzip.compress(b"{}" + b" " * 20_000_000)) == 413
    assert status(b"not gzip") == 400


@pytest.mark.parametrize(
    ("body", "count"),
    [
        (json.dumps(VIEW), 1),
        (json.dumps(VIEW, indent=2), 1),
        (json.dumps([VIEW, VIEW]), 2),
        (f"\ufeff{json.dumps(VIEW)}\r\n\r\n{json.dumps(VIEW)}\r\n", 2),
        (f"{json.dumps(VIEW)}\n" * 5000, 5000),
    ],
    ids=["one", "indented", "array", "windows", "many"],
)
def test_events_are_taken_as_curl_sends_them(client, backend, body, count):
    backend.taken.clear()
    form = "application/x-www-form-urlencoded"
    answer = client.ask("POST", "/v1/events", body.encode(), Content_Type=form)
    assert answer == (202, {"accepted": count})
    assert list(map(json.loads, backend.taken)) == [VIEW] * count


def test_bad_lines_are_named_and_no_event_is_taken(client, backend):
    backend.taken.clear()
    lines = [json.dumps(VIEW), "", '{"type": "view", "ts": 1}', json.dumps(VIEW), "nonsense"]
    status, answer = client.ask("POST", "/v1/events", "\n".join(lines))
    assert (status, [each["line"] for each in answer["faults"]]) == (400, [3, 5])
    assert answer["error"].startswith("line 3: ")
    assert client.ask("POST", "/v1/events", "\n")[0] == 400
    assert backend.taken == []


def test_the_stream_starts_with_the_current_records(client):
    wait_for(lambda: client.service.feed.current("stats"))
    with client.open("GET", "/v1/stream") as response:
        stream = updates(response)
        current = takewhile(lambda update: update[0] != "synced", stream)
        records = {(topic, data["key"]): data["value"] for topic, data in current}
        assert records["stats", "stats"]["counts"]["views"] == 12_000
        assert records["segments", "segments"] == client.ask("GET", "/v1/segments")[1]
        assert {("ctr", "emp/0"), ("relevance", "query:shoes")} < records.keys()
        client.call(client.service.feed.put, "ctr", "a\nb", None)
        assert ("ctr", {"key": "a\nb", "value": None}) in stream


def test_a_stalled_reader_holds_nothing_and_skips_to_the_latest():
    async def read():
        feed = Feed()
        stalled = feed.follow()
        await anext(stalled)
        for n in range(1000):
            feed.put("stats", "stats", b"%d" % n)
            feed.put("relevance", f"query:{n}", b"1")
        return await anext(stalled)

    frames = asyncio.run(read())
    assert frames.count(b"event: stats") == 1
    assert b'"value":999}' in frames
    assert frames.count(b"event: relevance") == 201


def test_a_client_that_stops_reading_holds_up_no_one_and_is_dropped(monkeypatch):
    monkeypatch.setattr(routes, "_STALLED_SECONDS", 0.5)
    filler = json.dumps("x" * 1_000_000).encode()
    with serving(MemoryBackend()) as client, client.open("GET", "/v1/stream"):
        feed = client.service.feed

        def is_dropped():
            client.call(feed.put, "ctr", "filler", filler)
            assert client.rank()["items"] == []
            return feed.readers == 0

        wait_for(is_dropped, 60)


def test_a_port_that_is_taken_is_one_clear_line(client, backend):
    settings = Settings(serve=ServeSettings(port=client.port))
    with pytest.raises(UserError, match="already in use; try another --port"):
        run_app(make_app(settings, backend), settings)


def test_nothing_is_ranked_until_there_is_a_model():
    backend = MemoryBackend()
    learner, backend.learner = backend.learner, None
    with serving(backend) as client:
        assert [client.ask("GET", path)[0] for path in ("/healthz", "/readyz")] == [200, 503]
        assert client.ask("POST", "/v1/rank", {})[0] == 503
        backend.learner = learner
        assert client.ask("GET", "/readyz")[0] == 200
        assert client.rank()["items"] == []
        assert names(client.rank(items=["a"], explain=True)) == ["a"]
        assert "clicktide_serve_rankings_total{" in client.ask("GET", "/metrics")[1]


def test_a_saved_model_answers_as_the_live_one(client, backend, tmp_path):
    codes = feature_codes(InputSettings(values={"gender": {"2": "male"}}))
    snapshots.save(tmp_path, backend.pipeline.snapshot() | {"codes": codes}, Settings())
    request = {"user": "u1", "bucket": "tensor", "explain": True}
    with serving(SavedBackend(tmp_path)) as saved:
        wait_for(lambda: saved.ask("GET", "/readyz")[0] == 200)
        ranking = saved.rank(**request)
        coded = saved.rank(**request | {"user": "u0", "features": {"gender": 2}, "k": 3})
        assert set(names(coded)) == ARTS
        assert saved.ask("POST", "/v1/events", VIEW)[0] == 503
    assert ranking["items"] == client.rank(**request)["items"]
    assert ranking["stale_seconds"] > 86_400


def test_a_bucket_needs_a_scheme_that_is_running(backend):
    with pytest.raises(UserError, match="'mine' is served by soft"):
        Ranker(backend.learner, load_settings(changes=["buckets.split=emp=1,mine:soft=1"]))
