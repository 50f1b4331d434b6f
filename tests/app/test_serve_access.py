"""Tokens, sign-ins and proxies."""

import re
import ssl

import httpx
import pytest
import trustme
from websockets.exceptions import ConnectionClosed

from tests.rigs.server import PATIENCE, STREAMS, closing, receive, serve, streamless

FULL, VIEW = "full-token-0123456789", "view-token-0123456789"


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def close_code(server, path, headers):
    with server.socket(path, additional_headers=headers) as client:
        return closing(client)[0]


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    folder, authority, trust = tmp_path_factory.mktemp("locked"), trustme.CA(), ssl.create_default_context()
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(str(folder / "tls.pem"))
    authority.configure_trust(trust)
    with serve(folder, "demo", "--tls-cert", "tls.pem", token=FULL, view_token=VIEW, verify=trust) as server:
        server.change("demo", paused=True)
        server.wait_for("demo", lambda s: s["held"])
        with httpx.Client(base_url=server.url, verify=trust, trust_env=False, timeout=PATIENCE) as stranger:
            yield server, stranger
        assert FULL not in server.output() and VIEW not in server.output()


def test_without_a_token_only_the_pages_and_liveness_answer(locked):
    server, stranger = locked
    for path in ("/", "/docs", "/healthz"):
        assert stranger.get(path).status_code == 200
    for path in (STREAMS, f"{STREAMS}/demo/fields/frame?token={FULL}", "/metrics", "/api/v1/session"):
        for headers in ({}, bearer("wrong"), bearer(FULL[:-1]), {"Cookie": f"ownflow={FULL}"}):
            assert stranger.get(path, headers=headers).status_code == 401
    assert close_code(server, "demo/ws", {}) == 4401


def test_the_second_token_can_only_watch(locked):
    server, _ = locked
    server.call("GET", "demo/fields/flow", headers=bearer(VIEW))
    with server.socket("demo/ws", additional_headers=bearer(VIEW)) as client:
        assert "flow" in receive(client)
    routes = server.http.get("/openapi.json").json()["paths"]
    forbidden = [(m, path) for path in routes for m in routes[path] if m != "get" or "checkpoint" in path]
    for method, path in forbidden:
        status = server.http.request(method, path.format(name="demo", id=1), headers=bearer(VIEW)).status_code
        assert status == 403 or "session" in path, (method, path)
    assert len(forbidden) > 10 and close_code(server, "demo/camera", bearer(VIEW)) == 4403


def test_the_viewer_trades_a_token_for_a_guarded_cookie(locked):
    server, stranger = locked
    assert stranger.post("/api/v1/session", json={"token": "wrong"}).status_code == 401
    response = stranger.post("/api/v1/session", json={"token": VIEW})
    cookie = response.headers["set-cookie"]
    assert response.json() == {"access": "view", "token_required": True}
    assert VIEW not in cookie and {"HttpOnly", "Secure", "SameSite=strict"} <= set(cookie.split("; "))
    assert stranger.get(STREAMS).status_code == 200
    with server.socket("demo/ws", additional_headers={"Cookie": cookie.split(";")[0]}) as client:
        assert "flow" in receive(client)
    stranger.delete("/api/v1/session")
    assert stranger.get(STREAMS).status_code == 401


def test_each_browser_has_a_sign_in_of_its_own_which_ends_at_the_server(locked):
    server, stranger = locked

    def ask(method, cookie, **options):
        stranger.cookies.clear()
        return stranger.request(method, "/api/v1/session", headers={"Cookie": cookie} if cookie else {}, **options)

    one, other = (ask("POST", None, json={"token": FULL}).headers["set-cookie"].split(";")[0] for _ in range(2))
    assert ask("POST", one, json={"token": VIEW}).json()["kept"]
    with server.socket("demo/ws", additional_headers={"Cookie": one}) as client:
        receive(client)
        assert ask("DELETE", one).status_code == 204
        with pytest.raises(ConnectionClosed, match="4401"):
            client.recv(PATIENCE)
    assert ask("GET", one).status_code == 401 and ask("GET", other).json()["access"] == "full"
    assert len(list(server.state.glob("sign-ins/*"))) == 1


def test_a_server_that_others_can_reach_makes_its_tokens_and_keeps_them_behind_a_proxy(tmp_path):
    def tokens(server):
        return re.findall(r"#token=(\S{32})\n", server.output())

    with streamless(tmp_path, "--host", "0.0.0.0") as server:
        server.call("GET", "", 401, headers={"Authorization": ""})
        server.call("GET", "", 403, headers={"Host": "cameras.example"})
        sessions = [server.http.get("/api/v1/session", headers=bearer(token)).json() for token in tokens(server)]
        assert [session["access"] for session in sessions] == ["full", "view"]
        first = tokens(server)

    site, dashboard = "https://home.example:8443", "https://board.example"
    proxy = "--allow-host", "cameras.example", "--base-path", "cams/", "--allow-origin", site
    with streamless(tmp_path, *proxy, "--allow-frame", dashboard) as server:
        server.call("GET", "", headers={"Host": "cameras.example"})
        headers = {"Host": "home.example", "Origin": site}
        assert tokens(server) == first and server.http.get("/cams", headers=headers).headers["location"] == "/cams/"
        for path in ("", "docs", "openapi.json", "api/v1/streams"):
            response = server.http.get(f"/cams/{path}", headers=headers)
            assert response.status_code == 200, path
            assert response.headers["content-security-policy"].endswith(f"frame-ancestors {dashboard}")
