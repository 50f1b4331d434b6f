"""What a server without a token refuses, and how much its clients may ask for."""

import socket
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack

import httpx
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from ownflow.app import limits
from tests.rigs.server import PATIENCE, STREAMS, closing, deaf_client, receive


@pytest.mark.parametrize("origin", ["http://evil.example", "null", "http://127.0.0.1:1", "http://localhost"])
def test_another_site_can_neither_post_nor_open_a_socket(paused, origin):
    paused.call("PATCH", "eye", 403, json={"paused": True}, headers={"Origin": origin})
    for path in ("eye/ws", "eye/camera"):
        with pytest.raises(InvalidStatus, match="403"):
            paused.socket(path, origin=origin)
    assert not paused.status("eye")["paused"]


def test_another_site_can_neither_embed_nor_frame_us(paused):
    paused.call("GET", "eye/fields/frame?format=png", 403, headers={"Sec-Fetch-Site": "cross-site"})
    page = paused.http.get("/", headers={"Sec-Fetch-Site": "cross-site"})
    assert page.status_code == 200 and "frame-ancestors 'none'" in page.headers["content-security-policy"]


def test_our_own_pages_and_programs_are_let_in(paused):
    paused.call("GET", "eye", headers={"Origin": paused.url, "Sec-Fetch-Site": "same-origin"})
    paused.call("GET", "eye", headers={"Host": "localhost:8000", "Origin": "http://localhost:8000"})
    assert paused.http.get("/api/v1/session").json() == {"access": "full", "token_required": False}


@pytest.mark.parametrize("host", ["evil.example:8000", "127.0.0.1.evil.example", "localhost.evil.example", "["])
def test_a_name_that_was_rebound_to_loopback_is_refused(paused, host):
    for path in (STREAMS, "/"):
        response = paused.http.get(path, headers={"Host": host, "Origin": f"http://{host}"})
        assert response.status_code == 403 and "--allow-host" in response.json()["detail"]


def test_a_proxy_that_drops_the_port_is_let_in_or_told_what_to_set(paused):
    dropped = {"Host": "localhost", "Origin": "http://localhost:8443"}
    paused.call("GET", "eye", headers=dropped | {"X-Forwarded-Port": "8443"})
    assert "--allow-origin" in paused.call("GET", "eye", 403, headers=dropped).text
    page = {"Host": "localhost", "Referer": "http://localhost:8443/"}
    assert "--allow-origin" in paused.http.get("/api/v1/session", headers=page).text
    assert "--base-path" in paused.http.get("/cameras/").text


@pytest.mark.parametrize(
    "source",
    ["output.log", ".", "/etc/passwd", "file:///etc/passwd", "file:output.log", "concat:a|b", "pipe:0",
     "subfile,,start,0,end,9,,:output.log", "lavfi:testsrc", "data:,x", "hls+file://x.m3u8",
     "/dev/zero", "tcp://127.0.0.1:1"],
)  # fmt: skip
def test_the_api_adds_no_local_file_or_pseudo_protocol(paused, source):
    assert "expected" in paused.call("POST", "", 422, json={"source": source}).json()["detail"]


@pytest.mark.parametrize("name", ["../up", "a/b", "<b>", "=cmd", "", "-x", "a\n", 'a"}', "x" * 65, "a\\b", "."])
def test_a_stream_name_that_is_not_plain_is_refused(paused, name):
    detail = paused.call("POST", "", 422, json={"name": name, "source": "demo"}).json()["detail"]
    assert "a stream's name must be" in detail


def test_each_limit_is_a_clear_refusal(paused):
    paused.add("third", "browser")
    assert "limit of 3 streams" in paused.call("POST", "", 409, json={"source": "browser"}).text
    paused.call("DELETE", "third", 204)
    assert "already" in paused.call("POST", "", 409, json={"name": "EYE", "source": "demo"}).text
    padding = b" " * (limits.JSON_BYTES + 1)
    for content in (padding, iter([padding])):
        response = paused.call("PATCH", "eye", 413, content=content)
        assert f"{limits.JSON_BYTES:,} bytes" in response.json()["detail"]

    with socket.create_connection(("127.0.0.1", httpx.URL(paused.url).port), PATIENCE) as raw:
        head = f"PUT {STREAMS}/eye/checkpoint HTTP/1.1\r\nHost: localhost\r\nContent-Length: {10**10}\r\n\r\n"
        raw.sendall(head.encode())
        assert raw.recv(100).startswith(b"HTTP/1.1 413")

    with paused.socket("eye/camera") as camera, pytest.raises(ConnectionClosed):
        camera.send(bytes(limits.SOCKET_MESSAGE_BYTES + 1))
        camera.recv(PATIENCE)

    with ExitStack() as stack:
        paused.wait_for("eye", lambda s: not s["sharing"])
        for _ in range(22):
            stack.enter_context(paused.socket("eye/ws"))
        paused.wait_for("eye", lambda s: s["clients"] == 22)
        assert closing(stack.enter_context(paused.socket("eye/ws")))[0] == 4429
    paused.wait_for("eye", lambda s: s["clients"] == 0)


def test_large_uploads_at_once_take_the_memory_of_one(paused):
    main, megabytes, peak = paused.processes()[0], 100, 0
    before = main.memory_info().rss

    def upload():
        paused.call("PUT", "eye/checkpoint", 422, content=(bytes(1 << 20) for _ in range(megabytes)))

    with ThreadPoolExecutor(4) as pool:
        uploads = [pool.submit(upload) for _ in range(4)]
        while wait(uploads, 0.005).not_done:
            peak = max(peak, main.memory_info().rss)
    assert [each.result() for each in uploads] and peak - before < 2 * megabytes << 20


def test_twenty_clients_that_never_read_cost_no_memory_and_stop_nobody(server):
    main = server.processes()[0]
    with ExitStack() as stack:
        for _ in range(20):
            deaf = stack.enter_context(deaf_client(server, "demo/ws?fields=frame,flow,features,interaction"))
        assert b"deflate" not in deaf.recv(1000).partition(b"\r\n\r\n")[0]
        server.wait_for("demo", lambda s: s["clients"] == 20)
        server.wait_running("demo", frames=30)
        before = main.memory_info().rss
        with server.socket("demo/ws?fields=flow") as reader:
            for _ in range(30):
                receive(reader)
        assert main.memory_info().rss - before < 20e6  # Queues would have taken over 100 MB.
    server.wait_for("demo", lambda s: s["clients"] == 0)
