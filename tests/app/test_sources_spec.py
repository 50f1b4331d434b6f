"""SOURCE strings: their kinds, names and secrets."""

import re
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ownflow.app.errors import UserError
from ownflow.app.sources import Kind, parse_source, scrub, split_name
from ownflow.app.sources.addresses import Address

NAME = re.compile(r"[A-Za-z0-9][\w-]{0,63}")


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("0", Kind.WEBCAM),
        ("/dev/video2", Kind.WEBCAM),
        ("/dev/v4l/by-id/usb-046d_C920-video-index0", Kind.WEBCAM),
        ("rtsp://cam/live", Kind.NETWORK),
        ("RTSPS://[::1]:322/live", Kind.NETWORK),
        (" https://cam.test/index.m3u8\r\n", Kind.NETWORK),
        ("browser", Kind.BROWSER),
        ("demo", Kind.DEMO),
        ("demo:pole", Kind.DEMO),
    ],
)
def test_what_the_api_may_add(text, kind):
    spec = parse_source(text, allow_files=False)
    assert spec.kind is kind
    assert NAME.fullmatch(spec.default_name)
    assert parse_source(spec.location) == spec


def test_files_come_only_from_the_command_line(tmp_path):
    (clip := tmp_path / "Café: take 1.MP4").touch()
    assert parse_source(str(clip)).kind is Kind.FILE
    assert parse_source(str(tmp_path)).kind is Kind.FOLDER
    refusals = set()
    for path in (clip, tmp_path, tmp_path / "absent.mp4"):
        with pytest.raises(UserError, match="only from the command line") as refusal:
            parse_source(str(path), allow_files=False)
        refusals.add(str(refusal.value))
    assert len(refusals) == 1, "the refusal must not tell which files exist"


@pytest.mark.parametrize(
    "form",
    [
        "file:{}", "file://{}", "concat:{0}|{0}", "subfile,,start,0,end,0,,:{}", "crypto:{}", "cache:{}",
        "async:file:{}", "hls+file://{}", "pipe:0", "fd:", "data:video/mp4;base64,AAAA", "lavfi:testsrc",
        "udp://127.0.0.1:9", "tcp://127.0.0.1:9", "unix://{}", "/dev/v4l/by-id/../../..{}", "http://{}",
    ],
)  # fmt: skip
def test_the_api_refuses_pseudo_protocols(form, tmp_path):
    (clip := tmp_path / "clip.mp4").touch()
    with pytest.raises(UserError, match="expected"):
        parse_source(form.format(clip), allow_files=False)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("clip.mp5", "no such file"),
        ("rtmp://cam/live", "rtmp:// is not supported"),
        ("rtsp://", "no valid host"),
        ("rtsp://admin:hunter2@cam:70000/live", "no valid host and port"),
        ("rtsp://admin:hunter2@cam/a\r\nHeader: x", "control character"),
        ("admin:hunter2@cam/live", "no such file"),
        ("rtsp:/admin:hunter2@cam/live", "no such file"),
        ("cam.test/video?password=hunter2", "no such file"),
        ("rtsp://cam/" + "a" * 3000, "2048 characters"),
    ],
)
def test_a_bad_source_names_its_cause_and_no_secret(text, cause):
    with pytest.raises(UserError, match=cause) as refusal:
        parse_source(text)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("host", ["cam", "127.0.0.1:8554", "[::1]", "cam.test"])
@pytest.mark.parametrize("password", ["p@ss", "p#ss", "p/ss", "p?ss", "100%", "12/34", "a@b/c?d#e%f", "p:ss", "é ü"])
def test_a_password_may_be_pasted_as_it_is(host, password):
    pasted = parse_source(f"rtsp://admin:{password}@{host}/live?channel=1")
    assert pasted.location == f"rtsp://admin:{quote(password, safe='')}@{host}/live?channel=1"
    assert pasted.display == f"rtsp://***@{host}/live?***"


@pytest.mark.parametrize("url", ["http://cam:8080/v?user=me@mail.test", "rtsp://127.0.0.1:554/a@b", "rtsp://cam/a@b"])
def test_an_at_sign_after_the_host_is_no_password(url):
    assert parse_source(url).location == url


@given(st.text(st.characters(exclude_categories=["Cc", "Cs"]), min_size=1, max_size=20))
def test_any_password_survives_when_given_apart_or_encoded(password):
    spec = parse_source("rtsp://cam/live", user="me@home", password=password)
    address = Address.parse(spec.location)
    assert (address.user, address.password, address.host) == ("me@home", password, "cam")
    assert parse_source(spec.location) == spec
    assert spec.display == scrub(spec.location) == "rtsp://***@cam/live"


@given(st.sampled_from(["", "rtsp://", "http://a:", "/dev/video", "~"]), st.text(max_size=30), st.booleans())
def test_any_text_is_a_named_source_or_a_one_line_refusal(start, rest, allow_files):
    try:
        assert NAME.fullmatch(parse_source(start + rest, allow_files=allow_files).default_name)
    except UserError as error:
        assert "\n" not in str(error)


@pytest.mark.parametrize(
    "url",
    [
        "rtsp://admin:hunter2@cam/live",
        "rtsp://admin:a?b/hunter2@cam/live",
        "rtsp://admin:a@b.c/hunter2@cam/live",
        "http://cam/video?token=hunter2",
        "http://cam/video?user=me@mail.test&x=hunter2",
        "http://cam/video?hunter2",
        "rtsp://cam.test/user=admin&password=hunter2&channel=1",
    ],
)
def test_secrets_are_never_shown(url):
    spec = parse_source(url)
    assert "hunter2" in spec.location
    assert "hunter2" not in f"{spec!r} {spec.display} {spec.default_name}"
    message = scrub(f"[Errno 111] Connection refused: '{url}', twice")
    assert "hunter2" not in message
    assert message.startswith("[Errno 111] Connection refused: '") and message.endswith("', twice")


def test_scrubbing_leaves_other_text_alone():
    text = "12:30 open http://127.0.0.1:8000/docs, or write to me@mail.test. Why? S=0.5"
    assert scrub(text) == text


def test_default_names_are_stable_and_distinct(tmp_path):
    for folder in "ab":
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "門.mp4").touch()
    sources = ["demo", "demo:pole", "browser", "0", "1", "rtsp://cam/1", "rtsp://cam/2", "rtsp://cam:8554/1"]
    sources += ["rtsp://cam/1?channel=2", str(tmp_path / "a/門.mp4"), str(tmp_path / "b/門.mp4")]
    names = [parse_source(source).default_name for source in sources]
    assert len(set(names)) == len(names) and all(map(NAME.fullmatch, names))
    before, after = (parse_source(f"rtsp://admin:{secret}@cam/1?token={secret}") for secret in "xy")
    assert before.default_name == after.default_name


def test_an_equals_sign_in_a_url_or_a_file_is_no_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "fps=30.mp4").touch()
    assert split_name("door=rtsp://cam/?a=b") == ("door", "rtsp://cam/?a=b")
    assert split_name("rtsp://cam/?a=b") == (None, "rtsp://cam/?a=b")
    assert split_name("fps=30.mp4") == (None, "fps=30.mp4")
