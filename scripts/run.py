"""Runs the demo or the tests from a checkout, after setting up what they need. It needs only Python.

python scripts/run.py demo [ARGUMENTS OF ownflow serve]
python scripts/run.py test [ARGUMENTS OF pytest]
"""

from __future__ import annotations  # So that an old Python gets as far as being told so.

import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV, TOOLS = ROOT / ".venv", ROOT / ".tools"
BIN = VENV / ("Scripts" if os.name == "nt" else "bin")
PYTHON = BIN / "python"

TORCH = "torch==2.13.0"  # The release that the tests and the figures come from.
CONDA_PACKAGES = {"ffmpeg": "ffmpeg", "mediamtx": "mediamtx", "npm": "nodejs"}  # By program.


def demo(arguments: list[str]) -> int:
    install_packages(str(ROOT))
    command = [str(BIN / "ownflow"), "serve", *arguments]
    if os.name == "posix":
        os.execv(command[0], command)  # So that signals reach the server itself.
    return subprocess.call(command)


def test(arguments: list[str]) -> int:
    os.chdir(ROOT)
    os.environ["PATH"] = os.pathsep.join([str(BIN), os.environ["PATH"], str(TOOLS / "bin")])
    install_packages(f"{ROOT}[test]")
    install_programs()
    link_packages_for_mypy()
    checks = ["ruff check", "ruff format --check", "mypy", "npm run --silent --prefix web lint"]
    failed = [check for check in checks if announce(check.split()) != 0]
    if announce(["pytest", *arguments]) != 0:
        failed.append("pytest")
    if failed:
        print("Failed:", ", ".join(failed), file=sys.stderr)
    return int(bool(failed))


def install_packages(project: str) -> None:
    """Again only when pyproject.toml changes or the checkout moves."""
    wanted = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + f"{TORCH} {project}".encode())
    stamp = VENV / f"installed-{wanted.hexdigest()[:16]}"
    if stamp.exists():
        return
    if not shutil.which("pip", path=BIN):
        require([sys.executable, "-m", "venv", VENV])
    require([PYTHON, "-m", "pip", "install", TORCH, "--editable", project])
    stamp.touch()


def install_programs() -> None:
    """Those that are not on PATH: Debian's if we may install them, and otherwise into .tools/."""
    missing = [program for program in ("chromium", "ffmpeg") if not shutil.which(program)]
    if missing and os.geteuid() == 0 and is_debian():
        os.environ["DEBIAN_FRONTEND"] = "noninteractive"
        require(["apt-get", "update", "-qq"])
        require(["apt-get", "install", "-qq", "--no-install-recommends", "fonts-dejavu-core", *missing])
    (TOOLS / "bin").mkdir(parents=True, exist_ok=True)
    if not all(map(shutil.which, CONDA_PACKAGES)):
        outside = os.environ["PATH"].rpartition(os.pathsep)[0]
        packages = [name for program, name in CONDA_PACKAGES.items() if not shutil.which(program, path=outside)]
        require([PYTHON, ROOT / "scripts" / "fetch_tools.py", TOOLS, *packages])
    if not shutil.which("chromium"):
        require([PYTHON, ROOT / "scripts" / "fetch_tools.py", TOOLS, "chromium"])
    require(["npm", "install", "--silent", "--no-audit", "--no-fund", "--prefix", "web"])


def is_debian() -> bool:
    """Not Ubuntu, whose `chromium` is a snap that needs a desktop's services."""
    release = Path("/etc/os-release")
    return release.exists() and "ID=debian" in release.read_text().splitlines()


def link_packages_for_mypy() -> None:
    """mypy cannot follow the editable install, which maps agent/ to ownflow.agent at run time."""
    tree = TOOLS / "typing" / "ownflow"
    tree.mkdir(parents=True, exist_ok=True)
    for name in ("agent", "app"):
        if not (tree / name).is_symlink():
            (tree / name).symlink_to(Path("../../..", name))


def announce(command: Sequence[str | Path]) -> int:
    print("+", *command, flush=True)
    return subprocess.call(command)


def require(command: Sequence[str | Path]) -> None:
    if announce(command) != 0:
        sys.exit("Set-up stopped, because the last command above failed.")


def main() -> int:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit(f"ownflow needs Python 3.11 or later, and this is {sys.version.split()[0]}")
    if sys.argv[1:2] not in (["demo"], ["test"]):
        sys.exit(__doc__)
    if sys.argv[1] == "test" and os.name != "posix":
        sys.exit("The tests use POSIX signals: run them on Linux, on macOS or in WSL.")
    try:
        return (demo if sys.argv[1] == "demo" else test)(sys.argv[2:])
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
