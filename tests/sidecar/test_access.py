import base64

import pytest

from tests.sidecar.harness import Client

pytestmark = pytest.mark.servers

READS = ["/metrics", "/v1", "/v1/streams", "/v1/streams/pump", "/v1/events", "/v1/incidents"]
WRITES = [
    ("POST", "/v1/streams/pump"),
    ("POST", "/v1/streams"),
    ("POST", "/write"),
    ("POST", "/api/v2/write"),
    ("POST", "/v1/streams/pump/accept"),
    ("POST", "/v1/incidents/pump/1"),
    ("POST", "/v1/maintenance/pump"),
    ("PATCH", "/v1/streams/pump"),
    ("DELETE", "/v1/streams/pump"),
]
OTHER_SITES = [
    {"Origin": "http://localhost:8000"},
    {"Origin": "null"},
    {"Sec-Fetch-Site": "same-site"},
    {"Sec-Fetch-Site": "cross-site"},
]


def basic(password):
    return {"Authorization": "Basic " + base64.b64encode(f"anyone:{password}".encode()).decode()}


@pytest.fixture
def guarded(serve):
    """A client with no token, of a sidecar that has one."""
    with serve(token="sesame") as owner:
        owner.post("pump", b"1")
        yield Client(owner.url)
        assert owner.streams() == ["pump"]


@pytest.mark.parametrize(
    "headers",
    [{}, {"Authorization": "Bearer sésame"}, {"Authorization": "sesame"}, basic("open")],
)
def test_a_token_guards_all_but_the_health_routes(guarded, headers):
    for method, path in [*WRITES, *(("GET", path) for path in [*READS, "/", "/absent"])]:
        assert guarded.request(method, path, None, headers)[0] == 401, path
    assert guarded.request("GET", "/metrics?p=sesame")[0] == 401
    for path in ("/healthz", "/readyz", "/ping", "/health"):
        assert guarded.request("GET", path, None, headers)[0] in (200, 204)
    assert Client(guarded.url, "sesame").metric("refused_total") == len(WRITES)


@pytest.mark.parametrize("headers", [{"Authorization": "bearer sesame"}, basic("sesame")])
def test_the_token_opens_every_read(guarded, headers):
    assert {guarded.request("GET", path, None, headers)[0] for path in READS} == {200}


def test_a_browser_is_asked_for_the_token_as_a_password(guarded):
    with guarded.connect() as browser:
        browser.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\nAccept: text/html\r\n\r\n")
        answer = browser.recv(9999)
    assert b"WWW-Authenticate: Basic" in answer and b"X-Frame-Options: DENY" in answer


@pytest.mark.parametrize("site", OTHER_SITES)
def test_another_site_cannot_write_with_what_the_browser_remembers(guarded, client, site):
    assert client.post("pump", b"1", site)[0] == 403
    assert guarded.post("pump", b"1", site | basic("sesame"))[0] == 403
    assert guarded.post("pump", b"1", site | {"Authorization": "Bearer sesame"})[0] == 200


def test_the_sidecars_own_pages_can_write(serve):
    with serve(public_url="https://plant.example/") as client:
        for own in ({"Origin": client.url}, {"Origin": "https://plant.example"}):
            assert client.post("pump", b"1", own)[0] == 200
        assert client.post("pump", b"1", {"Sec-Fetch-Site": "same-origin"})[0] == 200


def test_without_a_token_only_this_machines_names_are_answered(serve):
    with serve(public_url="https://plant.example") as client:
        for host in ("localhost", "LOCALHOST:80", "127.0.0.1:1", "[::1]:9464", "plant.example"):
            assert client.request("GET", "/metrics", None, {"Host": host})[0] == 200
        for host in ("other.example", "localhost.example", "127.0.0.1.example:9464", "[", ""):
            assert client.request("GET", "/metrics", None, {"Host": host})[0] in (400, 403)
            assert client.post("pump", b"1", {"Host": host})[0] in (400, 403)
        assert client.streams() == []


def test_with_the_token_a_proxy_may_pass_on_any_host(guarded):
    assert (
        guarded.request("GET", "/metrics", None, {"Host": "a.example"} | basic("sesame"))[0] == 200
    )
