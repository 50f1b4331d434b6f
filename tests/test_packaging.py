"""The wheel, built from just what the Dockerfile copies, installed apart and run from a user's own folder."""

import json
import os
import re
import shutil
import stat
import subprocess
import sys
import sysconfig
import tomllib
import venv
import zipfile
from functools import partial
from pathlib import Path

import pytest

from ownflow.app.config import Settings
from tests.rigs import server as rig

ROOT = Path(__file__).parents[1]


def dockerfile(instruction):
    text = (ROOT / "Dockerfile").read_text().replace("\\\n", "")
    return re.findall(rf"^{instruction} (.*)", text, re.MULTILINE)


def pip(*arguments):
    subprocess.run([sys.executable, "-m", "pip", "--quiet", *arguments], check=True, timeout=300)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    (folder / "src").mkdir()
    admitted = (ROOT / ".dockerignore").read_text().split()
    for *sources, target in map(str.split, dockerfile("COPY")):
        for source in sources:
            assert f"!{source}" in admitted
            if (ROOT / source).is_dir():
                ignore = shutil.ignore_patterns("node_modules", "__pycache__")
                shutil.copytree(ROOT / source, folder / target[1:], ignore=ignore)
            else:
                shutil.copy(ROOT / source, folder / target[1:])
    pip("wheel", "--no-deps", "--no-build-isolation", "--no-index", "--wheel-dir", folder, folder / "src")
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def installed(wheel):
    """The scripts folder of a venv that borrows our dependencies, but not our editable install."""
    home = wheel.parent / "venv"
    venv.create(home, symlinks=True)
    pip("--python", home / "bin" / "python", "install", "--no-deps", "--no-index", "--no-compile", wheel)
    (next(home.glob("lib/*/site-packages")) / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    return home / "bin"


def test_the_wheel_holds_every_module_the_weights_and_the_viewer(wheel):
    source = wheel.parent / "src"
    files = {
        path.relative_to(source).as_posix()
        for name in ("agent", "app", "web")
        for path in (source / name).rglob("*")
        if path.is_file()
    }
    tooling = {"web/.npmrc", "web/eslint.config.js", "web/package.json"}
    shipped = {name.removeprefix("ownflow/") for name in zipfile.ZipFile(wheel).namelist() if "dist-info" not in name}
    assert shipped == files - tooling
    assert any(name.endswith(".safetensors") for name in shipped)


def test_the_images_command_serves_from_a_folder_with_the_users_own_modules(installed, tmp_path, monkeypatch):
    for name in ("agent", "app", "web"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('the user\\'s own module was imported')")
    (program,), (subcommand,) = (json.loads(dockerfile(name)[0]) for name in ("ENTRYPOINT", "CMD"))
    assert subcommand == "serve"
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setattr(rig, "OWNFLOW", [installed / program])
    with rig.serve(tmp_path) as server:
        server.wait_running("demo")
        assert server.snapshot("demo", "flow")["flow"].shape == (72, 96, 2)
        page = server.http.get("/").text
        linked = re.findall(r'(?:src|href)="([^"#:]+\.\w+)"', page)
        assert len(linked) > 1 and all(server.http.get(path).status_code == 200 for path in linked)
        assert stat.S_IMODE(server.state.stat().st_mode) == 0o700

        probe = json.loads(dockerfile("HEALTHCHECK")[0].partition("CMD")[2])
        env = os.environ | {"OWNFLOW_PORT": server.url.rpartition(":")[2]}
        check = partial(subprocess.run, [installed / probe[0], *probe[1:]], env=env, capture_output=True)
        assert check().returncode == 0
        assert server.stop() == 0
        assert check().returncode == 1
    where = [installed / "python", "-c", "import ownflow.agent as a; print(a.__file__)"]
    assert subprocess.check_output(where, cwd=tmp_path, text=True).startswith(str(installed.parent))


def test_the_image_is_not_root_and_keeps_its_state_on_a_volume():
    variables = dict(word.split("=") for word in dockerfile("ENV")[0].split())
    settings = {key.removeprefix("OWNFLOW_").lower(): value for key, value in variables.items() if "OWNFLOW" in key}
    settings = Settings(**settings)
    assert dockerfile("USER") == ["1000"] and not settings.loopback_only
    assert [str(settings.state_dir), str(settings.port)] == dockerfile("VOLUME") + dockerfile("EXPOSE")


def test_the_image_the_package_and_the_checkout_name_one_python():
    version = (ROOT / ".python-version").read_text().strip()
    assert dockerfile("FROM") == [f"python:{version}-slim"]
    assert tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["requires-python"] == f"=={version}.*"
    assert sysconfig.get_python_version() == version


def test_in_ci_only_gpu_tests_may_skip(pytester, monkeypatch):
    monkeypatch.setenv("CI", "true")
    pytester.makeconftest((ROOT / "tests" / "conftest.py").read_text())
    pytester.makeini("[pytest]\nmarkers = gpu")
    pytester.makepyfile(
        test_module="import pytest\npytest.importorskip('absent')",
        test_functions="""
            import pytest
            def test_skips(): pytest.skip()
            @pytest.mark.gpu
            @pytest.mark.skip
            def test_gpu(): pass
        """,
    )
    result = pytester.runpytest_subprocess("--continue-on-collection-errors")
    result.assert_outcomes(failed=1, errors=1, skipped=1)
