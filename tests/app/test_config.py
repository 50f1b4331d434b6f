import os
import socket
import subprocess
import sys
import unicodedata

import pytest

from ownflow.agent.pretrained import CLICK_MODEL, TRUNK, locate
from ownflow.app.config import load_settings
from ownflow.app.errors import UserError
from tests.rigs.server import OWNFLOW, refused

CONFIG = """
port = 9000
size = "160x120"
state-dir = "kept"

[streams.door]
source = "rtsp://127.0.0.1:8554/door"
user = "admin"
password = "p@ss#1"

[streams.clip]
source = "clips/a b.mp4"
size = "128 × 96"

[streams.desk]
source = 0
"""


@pytest.fixture(autouse=True)
def no_variables(monkeypatch):
    for key in [key for key in os.environ if key.startswith("OWNFLOW_")]:
        monkeypatch.delenv(key)


@pytest.fixture
def config(tmp_path):
    (tmp_path / "clips").mkdir()
    (tmp_path / "clips/a b.mp4").touch()
    (tmp_path / "ownflow.toml").write_text(CONFIG, encoding="utf-8")
    return tmp_path / "ownflow.toml"


def test_the_defaults_are_the_demo_on_loopback():
    settings = load_settings({}, None)
    assert settings.loopback_only and [plan.name for plan in settings.plans()] == ["demo"]


def test_the_command_line_beats_variables_which_beat_the_file(config, monkeypatch):
    assert load_settings({}, config).port == 9000
    monkeypatch.setenv("OWNFLOW_PORT", "9001")
    monkeypatch.setenv("OWNFLOW_SIZE", "64x64")
    assert (load_settings({}, config).port, load_settings({}, config).size) == (9001, (64, 64))
    assert load_settings({"port": 9002}, config).port == 9002


def test_streams_of_the_file_and_the_command_line_add_up_and_paths_count_from_the_file(config):
    settings = load_settings({"sources": ["pole=demo:pole"]}, config)
    door, clip, desk, pole = settings.plans()
    assert door.source.location == "rtsp://admin:p%40ss%231@127.0.0.1:8554/door"
    assert (clip.source.location, clip.size) == (str(config.parent / "clips/a b.mp4"), (128, 96))
    assert (desk.source.kind, pole.name, pole.size) == ("webcam", "pole", (160, 120))
    assert settings.state_dir == config.parent / "kept"
    assert "p@ss" not in repr(settings) + repr(door)


@pytest.mark.parametrize("name", ["Front door", "Étage", "玄関\u3000カメラ", "در\u200cورودی", "Gate 2 (north)"])
def test_an_ordinary_name_is_taken_in_either_unicode_form(name):
    for form in ("NFC", "NFD"):
        (plan,) = load_settings({"sources": [f"{unicodedata.normalize(form, name)}=demo"]}, None).plans()
        assert plan.name == name


@pytest.mark.parametrize("password", ["007", "1e3", "null", "true", '{"a": 1}', '"quoted"'])
def test_a_variable_gives_one_stream_s_password_as_it_is(config, monkeypatch, password):
    monkeypatch.setenv("OWNFLOW_STREAMS__DOOR__PASSWORD", password)
    assert load_settings({}, config).streams["door"].password == password


def test_a_file_saved_on_windows_reads_the_same(config):
    plans = load_settings({}, config).plans()
    config.write_bytes(CONFIG.replace("\n", "\r\n").encode("utf-8-sig"))
    assert load_settings({}, config).plans() == plans


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("prot = 1", "no setting 'prot'; is it 'port'?"),
        ("port = 70000", "port: must be less than or equal to 65535, got 70000"),
        ("port = ", "line 1"),
        ("port =\u00a01", "no-break space"),
        ("\nhost = \u201clocalhost\u201d", "left double quotation mark"),
        ("```toml\nport = 1\n```", "remove the lines of ```"),
        ('state_dir = ""', "state_dir: must be a path"),
        (r'state_dir = "C:\temp"', "'single quotes'"),
        (r'state_dir = "C:\Users"', "'single quotes'"),
        ('[streams.a]\npassword = "hunter2\\w"', "'single quotes'"),
        ('size = "big"', "WIDTHxHEIGHT"),
        ('size = "8x8"', "from 64 to 4096"),
        ('token = "a hunter2"', "token: must be"),
        ('token = "hunter2"\nview_token = "hunter2"', "must differ"),
        ('[streams.a]\nsource = "demo"\npasword = "hunter2"', "streams.a.pasword: there is no such key"),
        ('[streams."../a"]\nsource = "demo"', "a stream's name must be"),
        ('sources = ["demo", "demo"]', "2 streams are called 'demo'"),
        ('max_streams = 1\nsources = ["demo", "browser"]', "max_streams is 1"),
    ],
)
def test_a_bad_file_is_told_its_cause_without_its_secrets(config, text, cause):
    config.write_text(text + "\n", encoding="utf-8")
    with pytest.raises(UserError) as error:
        load_settings({}, config).plans()
    assert cause in str(error.value) and "hunter2" not in str(error.value)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing.mp4"], "no such file"),
        (["ownflow.toml"], "ownflow.toml"),
        (["--device", "cuda:99"], "cuda"),
        (["--config", "absent.toml"], "cannot read the config file"),
        (["--state-dir", "ownflow.toml"], "as the state folder"),
        (["--tls-cert", "ownflow.toml"], "expected a PEM certificate"),
        (["--port", "many"], "--port"),
    ],
)
def test_serve_refuses_to_start_with_the_cause(config, arguments, cause):
    assert cause in refused(config.parent, *arguments).splitlines()[-1]


def test_models_says_where_each_model_is(tmp_path):
    for model in (TRUNK, CLICK_MODEL):
        model.within(tmp_path).symlink_to(locate(model, None))
    done = subprocess.run([*OWNFLOW, "models", "--models", tmp_path], capture_output=True, text=True, check=True)
    assert done.stdout.splitlines() == [str(model.within(tmp_path)) for model in (TRUNK, CLICK_MODEL)]


def test_a_port_in_use_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "already in use" in refused(tmp_path, port=taken.getsockname()[1])


def test_help_and_the_server_load_no_heavy_library():
    def imported(*arguments):
        done = subprocess.run([sys.executable, "-X", "importtime", *arguments], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}

    heavy = {"torch", "cv2", "av", "ray"}
    assert not imported(*OWNFLOW[1:], "serve", "--help") & {*heavy, "numpy", "fastapi", "pydantic_settings"}
    assert not imported("-c", "import ownflow.app.serve, ownflow.app.api.application") & heavy
