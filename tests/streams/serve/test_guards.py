"""Who may use the server. Every listener here is on loopback."""

import base64

import pytest

from clicktide.errors import UserError
from clicktide.serve.app import make_app
from clicktide.serve.settings import ServeSettings
from clicktide.settings import Settings
from tests.streams.serve.rig import START, MemoryBackend, serving

VIEW = {"type": "view", "ts": START, "item": "a1"}
JSON = "application/json"
READS = "/v1/segments", "/v1/stream", "/metrics", "/dashboard/stories.csv", "/static/main.js"


@pytest.fixture(scope="module")
def client():
    settings = Settings(serve=ServeSettings(allowed_hosts=("desk.example",)))
    with serving(MemoryBackend(), settings) as client:
        yield client


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "news.example"])
def test_any_address_but_loopback_needs_a_token(host):
    with pytest.raises(UserError, match="CLICKTIDE_SERVE_TOKEN"):
        make_app(Settings(serve=ServeSettings(host=host, token="")), MemoryBackend())


def test_a_token_is_asked_for_on_every_route_but_the_probes():
    settings = Settings(serve=ServeSettings(token="sesame"))
    assert "sesame" not in repr(settings)
    basic = "Basic " + base64.b64encode(b"anyone:sesame").decode()
    with serving(MemoryBackend(), settings) as client:
        for wrong in "", "Bearer ", "Bearer sesam", "Bearer sésame", "Basic ?", "sesame":
            for path in (*READS, "/", "/healthz/"):
                assert client.ask("GET", path, Authorization=wrong)[0] == 401
            assert client.ask("POST", "/v1/events", VIEW, Authorization=wrong)[0] == 401
        for right in "Bearer sesame", basic:
            assert client.ask("POST", "/v1/rank", Authorization=right, Host="any.example")[0] == 200
        foreign = {"Origin": "https://other.example", "Content_Type": JSON}
        assert client.ask("POST", "/v1/events", VIEW, Authorization=basic, **foreign)[0] == 403
        assert [client.ask("GET", path)[0] for path in ("/healthz", "/readyz")] == [200, 200]


def test_a_malformed_header_is_refused_and_not_logged(client, caplog):
    assert client.ask("GET", "/metrics", Authorization="Bearer sesame\x01")[0] == 400
    assert "sesame" not in caplog.text


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example"},
        {"Host": "127.0.0.1.other.example", "Origin": "http://127.0.0.1.other.example"},
        {"Host": "[broken"},
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec_Fetch_Site": "cross-site"},
        {"Sec_Fetch_Site": "same-site"},
    ],
    ids=str,
)
def test_pages_of_other_sites_can_neither_read_nor_post(client, headers):
    for path in READS:
        assert client.ask("GET", path, **headers)[0] == 403
    for kind in JSON, "text/plain":
        assert client.ask("POST", "/v1/events", VIEW, Content_Type=kind, **headers)[0] == 403
    assert client.ask("OPTIONS", "/v1/events", **headers)[0] == 403
    assert client.service.backend.taken == []


def test_its_own_pages_can(client):
    for host in f"localhost:{client.port}", f"[::1]:{client.port}", "desk.example":
        own = {"Host": host, "Origin": f"http://{host}", "Sec_Fetch_Site": "same-origin"}
        assert client.ask("POST", "/v1/rank", {}, Content_Type=JSON, **own)[0] == 200
        assert client.ask("POST", "/v1/rank", {}, Content_Type="text/plain", **own)[0] == 415
    with client.open("GET", "/v1/segments") as response:
        assert "frame-ancestors 'none'" in response.headers["Content-Security-Policy"]
        assert "Access-Control-Allow-Origin" not in response.headers
