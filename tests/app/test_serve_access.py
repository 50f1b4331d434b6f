"""Who is let in, and how much they may ask for."""

import re
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack

import httpx
import pytest
import trustme
from websockets.exceptions import ConnectionClosed, InvalidStatus

from ownflow.app import limits
from tests.rigs.server import PATIENCE, STREAMS, receive, serve

FULL, VIEW = "full-token-0123456789", "view-token-0123456789"


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def close_code(server, path, headers):
    with server.socket(path, additional_headers=headers) as client, pytest.raises(ConnectionClosed) as closed:
        client.recv(PATIENCE)
    return closed.value.rcvd.code


def streamless(folder, *arguments, **settings):
    (folder / "none.toml").write_text("[streams]\n")
    return serve(folder, "--config", "none.toml", *arguments, **settings)


@pytest.fixture(scope="module")
def open_server(tmp_path_factory):
    with streamless(tmp_path_factory.mktemp("open"), max_streams=1, max_clients=3) as server:
        server.add("eye", "browser")
        yield server
        assert "Traceback" not in server.output()


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    folder, authority, trust = tmp_path_factory.mktemp("locked"), trustme.CA(), ssl.create_default_context()
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(str(folder / "tls.pem"))
    authority.configure_trust(trust)
    with serve(folder, "demo", "--tls-cert", "tls.pem", token=FULL, view_token=VIEW, verify=trust) as server:
        server.wait_running("demo")
        server.change("demo", paused=True)
        with httpx.Client(base_url=server.url, verify=trust, trust_env=False, timeout=PATIENCE) as stranger:
            yield server, stranger
        assert FULL not in server.output() and VIEW not in server.output()


@pytest.mark.parametrize("origin", ["http://evil.example", "null", "http://127.0.0.1:1", "http://localhost"])
def test_another_site_can_neither_post_nor_open_a_socket(open_server, origin):
    open_server.call("PATCH", "eye", 403, json={"paused": True}, headers={"Origin": origin})
    for path in ("eye/ws", "eye/camera"):
        with pytest.raises(InvalidStatus, match="403"):
            open_server.socket(path, origin=origin)
    assert not open_server.status("eye")["paused"]


def test_another_site_can_neither_embed_nor_frame_us(open_server):
    open_server.call("GET", "eye/fields/frame?format=png", 403, headers={"Sec-Fetch-Site": "cross-site"})
    page = open_server.http.get("/", headers={"Sec-Fetch-Site": "cross-site"})
    assert page.status_code == 200 and "frame-ancestors 'none'" in page.headers["content-security-policy"]


def test_our_own_pages_and_programs_are_let_in(open_server):
    open_server.call("GET", "eye", headers={"Origin": open_server.url, "Sec-Fetch-Site": "same-origin"})
    open_server.call("GET", "eye", headers={"Host": "localhost:8000", "Origin": "http://localhost:8000"})
    assert open_server.http.get("/api/v1/session").json() == {"access": "full", "token_required": False}


@pytest.mark.parametrize("host", ["evil.example:8000", "127.0.0.1.evil.example", "localhost.evil.example", "["])
def test_a_name_that_was_rebound_to_loopback_is_refused(open_server, host):
    for path in (STREAMS, "/"):
        response = open_server.http.get(path, headers={"Host": host, "Origin": f"http://{host}"})
        assert response.status_code == 403 and "--allow-host" in response.json()["detail"]


@pytest.mark.parametrize(
    "source",
    ["none.toml", ".", "/etc/passwd", "file:///etc/passwd", "file:none.toml", "concat:a|b", "pipe:0",
     "subfile,,start,0,end,9,,:none.toml", "lavfi:testsrc", "data:,x", "hls+file://x.m3u8",
     "/dev/zero", "tcp://127.0.0.1:1"],
)  # fmt: skip
def test_the_api_adds_no_local_file_or_pseudo_protocol(open_server, source):
    assert "expected" in open_server.call("POST", "", 422, json={"source": source}).json()["detail"]


@pytest.mark.parametrize("name", ["../up", "a/b", "<b>", "=cmd", "", "-x", "a\n", 'a"}', "x" * 65, "a\\b", "."])
def test_a_stream_name_that_is_not_plain_is_refused(open_server, name):
    detail = open_server.call("POST", "", 422, json={"name": name, "source": "demo"}).json()["detail"]
    assert "a stream's name must be" in detail


def test_each_limit_is_a_clear_refusal(open_server):
    assert "limit of 1 streams" in open_server.call("POST", "", 409, json={"source": "demo"}).text
    assert "already" in open_server.call("POST", "", 409, json={"name": "EYE", "source": "demo"}).text
    padding = b" " * (limits.JSON_BYTES + 1)
    for content in (padding, iter([padding])):
        response = open_server.call("PATCH", "eye", 413, content=content)
        assert f"{limits.JSON_BYTES:,} bytes" in response.json()["detail"]

    with socket.create_connection(("127.0.0.1", httpx.URL(open_server.url).port), PATIENCE) as raw:
        head = f"PUT {STREAMS}/eye/checkpoint HTTP/1.1\r\nHost: localhost\r\nContent-Length: {10**10}\r\n\r\n"
        raw.sendall(head.encode())
        assert raw.recv(100).startswith(b"HTTP/1.1 413")

    with open_server.socket("eye/camera") as camera, pytest.raises(ConnectionClosed):
        camera.send(bytes(limits.SOCKET_MESSAGE_BYTES + 1))
        camera.recv(PATIENCE)

    with ExitStack() as stack:
        for count in (1, 2, 3):
            stack.enter_context(open_server.socket("eye/ws"))
            open_server.wait_for("eye", lambda s, count=count: s["clients"] == count)
        assert close_code(open_server, "eye/ws", {}) == 4429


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


def test_a_proxy_that_drops_the_port_is_let_in_or_told_what_to_set(open_server):
    dropped = {"Host": "localhost", "Origin": "http://localhost:8443"}
    open_server.call("GET", "eye", headers=dropped | {"X-Forwarded-Port": "8443"})
    assert "--allow-origin" in open_server.call("GET", "eye", 403, headers=dropped).text
    page = {"Host": "localhost", "Referer": "http://localhost:8443/"}
    assert "--allow-origin" in open_server.http.get("/api/v1/session", headers=page).text
    assert "--base-path" in open_server.http.get("/cameras/").text


def test_behind_a_proxy_s_sub_path_and_inside_a_named_frame(tmp_path):
    site, dashboard = "https://home.example:8443", "https://board.example"
    with streamless(tmp_path, "--base-path", "cams/", "--allow-origin", site, "--allow-frame", dashboard) as server:
        headers = {"Host": "home.example", "Origin": site}
        assert server.token and server.http.get("/cams", headers=headers).headers["location"] == "/cams/"
        for path in ("", "docs", "openapi.json", "api/v1/streams"):
            response = server.http.get(f"/cams/{path}", headers=headers)
            assert response.status_code == 200, path
            assert response.headers["content-security-policy"].endswith(f"frame-ancestors {dashboard}")


def test_large_uploads_at_once_take_the_memory_of_one(open_server):
    main, megabytes, peak = open_server.processes()[0], 100, 0
    before = main.memory_info().rss

    def upload():
        open_server.call("PUT", "eye/checkpoint", 422, content=(bytes(1 << 20) for _ in range(megabytes)))

    with ThreadPoolExecutor(4) as pool:
        uploads = [pool.submit(upload) for _ in range(4)]
        while wait(uploads, 0.005).not_done:
            peak = max(peak, main.memory_info().rss)
    assert [each.result() for each in uploads] and peak - before < 2 * megabytes << 20


def test_a_server_that_others_can_reach_makes_its_tokens_and_keeps_them(tmp_path):
    tokens = []
    for arguments in (("--host", "0.0.0.0"), ("--allow-host", "cameras.example")):
        with streamless(tmp_path, *arguments) as server:
            tokens.append(re.findall(r"#token=(\S{32})\n", server.output()))
            server.call("GET", "", 401, headers={"Authorization": ""})
            server.call("GET", "", 403 if "--host" in arguments else 200, headers={"Host": "cameras.example"})
            sessions = [server.http.get("/api/v1/session", headers=bearer(t)).json() for t in tokens[-1]]
            assert [session["access"] for session in sessions] == ["full", "view"]
    assert tokens[0] == tokens[1]
