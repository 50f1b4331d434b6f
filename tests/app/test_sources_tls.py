"""Certificates of HTTPS cameras, and HLS, whose every file needs the same check."""

import datetime
import hashlib
import ssl
from itertools import islice

import pytest
import trustme

from ownflow.app.errors import UserError
from ownflow.app.sources import parse_source
from ownflow.app.sources.network import read_network
from ownflow.app.sources.pulse import Pulse
from tests.rigs.http_camera import folder_routes, http_camera, whole
from tests.rigs.rtsp import H264, ffmpeg, make_clip

AUTHORITY = trustme.CA()
TRUSTED = AUTHORITY.cert_pem.bytes().decode()
GOOD = AUTHORITY.issue_cert("127.0.0.1")
LONG_AGO = {"not_before": datetime.datetime(2001, 1, 1), "not_after": datetime.datetime(2002, 1, 1)}


def hls(folder, options=""):
    ffmpeg("-f lavfi -i testsrc2=96x72:10:3", f"{H264} -g 10 -hls_time 1 -hls_list_size 0 {options}", folder / "a.m3u8")
    return folder_routes(folder)


@pytest.fixture(scope="module")
def routes(tmp_path_factory):
    return hls(tmp_path_factory.mktemp("hls"))


def read(url, certificate=None):
    spec = parse_source(url, certificate=certificate)
    return list(read_network(spec.location, spec.certificate))


@pytest.mark.parametrize(
    ("certificate", "cause"),
    [
        (trustme.CA().issue_cert("127.0.0.1"), "issuer"),
        (AUTHORITY.issue_cert("camera.invalid"), "mismatch"),
        (AUTHORITY.issue_cert("127.0.0.1", **LONG_AGO), "expired"),
    ],
)
def test_a_bad_certificate_hears_nothing_until_it_is_accepted(routes, tmp_path, certificate, cause):
    heard, pem = [], certificate.cert_chain_pems[0].bytes().decode()
    digest = hashlib.sha256(ssl.PEM_cert_to_DER_cert(pem)).digest()
    certificate.private_key_and_cert_chain_pem.write_to_path(tmp_path / "own.pem")
    listening = {"/a.m3u8": lambda request: heard.append(1) or routes["/a.m3u8"](request)}
    with http_camera(routes | listening, certificate) as base:
        for given in (TRUSTED, "00" * 32):
            with pytest.raises(UserError, match=f"not trusted.*sha256:{digest.hex()}") as refusal:
                read(f"{base}/a.m3u8", given)
            assert given != TRUSTED or cause in str(refusal.value)
        assert not heard
        for given in (f"sha256 Fingerprint={digest.hex(':').upper()}", str(tmp_path / "own.pem")):
            assert len(read(f"{base}/a.m3u8", given)) == 30
    assert "PRIVATE" not in parse_source(base, certificate=str(tmp_path / "own.pem")).certificate


def test_the_systems_authorities_or_a_given_one_vouch_for_a_camera(routes, tmp_path, monkeypatch):
    with http_camera(routes, GOOD) as base:
        with pytest.raises(UserError, match="not trusted"):
            read(f"{base}/a.m3u8")
        assert len(read(f"{base}/a.m3u8", TRUSTED)) == 30
        AUTHORITY.cert_pem.write_to_path(tmp_path / "system.pem")
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "system.pem"))
        assert len(read(f"{base}/a.m3u8")) == 30


@pytest.mark.parametrize("lead", ["redirect", "segment", "rendition"])
def test_what_an_address_leads_to_is_checked_too(routes, lead):
    with http_camera(routes, trustme.CA().issue_cert("127.0.0.1")) as other:
        route = {
            "redirect": lambda _: (302, {"Location": f"{other}/a.m3u8"}, []),
            "segment": whole(f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{other}/a0.ts\n#EXT-X-ENDLIST".encode()),
            "rendition": whole(f"#EXTM3U\n#EXT-X-STREAM-INF:BANDWIDTH=1\n{other}/a.m3u8\n".encode()),
        }[lead]
        with http_camera({"/live": route}, GOOD) as base, pytest.raises(UserError, match="not trusted"):
            read(f"{base}/live", TRUSTED)


def test_a_login_does_not_follow_a_redirect_out_of_tls(routes):
    logins = []

    def asking(request):
        logins.append(request.headers["Authorization"])
        return 401, {"WWW-Authenticate": "Basic"}, []

    with (
        http_camera({"/": asking}) as plain,
        http_camera({"/": lambda _: (302, {"Location": plain}, [])}, GOOD) as base,
    ):
        with pytest.raises(UserError, match="401"):
            read(base.replace("//", "//admin:hunter2@"), TRUSTED)
        assert logins == [None]


@pytest.mark.parametrize("text", ["abc", "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----", __file__])
@pytest.mark.parametrize("allow_files", [False, True])
def test_a_certificate_that_is_none_is_refused(text, allow_files):
    with pytest.raises(UserError, match="SHA-256 fingerprint"):
        parse_source("https://127.0.0.1/", certificate=text, allow_files=allow_files)


@pytest.mark.parametrize(
    "options",
    ["-hls_segment_type fmp4", "-hls_flags single_file", "-hls_enc 1 -hls_enc_key 0123456789abcdef"],
    ids=["fragments", "byte ranges", "encrypted"],
)
def test_each_form_of_hls_plays_over_https_behind_a_redirect(tmp_path, options):
    routes = hls(tmp_path, options)
    playlist = (tmp_path / "a.m3u8").read_bytes().replace(bytes(tmp_path), b"")
    routes |= {"/a.m3u8": whole(playlist), "/x/top": whole(b"#EXTM3U\n#EXT-X-STREAM-INF:BANDWIDTH=1\nmoved\n")}
    with http_camera(routes | {"/x/moved": lambda _: (302, {"Location": "/a.m3u8"}, [])}, GOOD) as base:
        pictures = read(f"{base}/x/top", TRUSTED)
    assert [picture.time for picture in pictures] == pytest.approx([n / 10 for n in range(30)])
    assert not any(picture.damaged for picture in pictures)


def test_a_stale_or_closed_playlist_is_not_played_again(routes):
    def listing(*numbers, end=""):
        lines = [f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXT-X-MEDIA-SEQUENCE:{numbers[0]}"]
        served["/live"] = whole("\n".join([*lines, *(f"#EXTINF:1,\na{n}.ts" for n in numbers), end]).encode())

    served, pulse = dict(routes), Pulse()
    with http_camera(served) as base:
        truth = [picture.render((96, 72)).tobytes() for picture in read(f"{base}/a.m3u8")]
        listing(0, 1)
        list(islice(read_network(f"{base}/live", None, pulse), 18))
        listing(1, 2)
        first = next(read_network(f"{base}/live", None, pulse))
        assert truth.index(first.render((96, 72)).tobytes()) == 18 and first.cut
        listing(0, 1, 2, end="#EXT-X-ENDLIST")
        with pytest.raises(UserError, match="ended the stream"):
            next(read_network(f"{base}/live", None, pulse))


def test_a_video_with_its_index_at_the_end_is_read_in_ranges(tmp_path):
    data = make_clip(tmp_path / "clip.mp4", "320x240").read_bytes()

    def ranged(request):
        start = int(request.headers.get("Range", "bytes=0-")[6:-1])
        return 206 if start else 200, {"Accept-Ranges": "bytes", "Content-Length": len(data) - start}, [data[start:]]

    with http_camera({"/clip.mp4": ranged}, GOOD) as base:
        assert [picture.damaged for picture in read(f"{base}/clip.mp4", TRUSTED)] == [False] * 60
