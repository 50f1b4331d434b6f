"""Runs the demo or the tests from a checkout, after setting up what they need. It needs only Python.

Any recent Python can start it. uv supplies the one in `.python-version`.

python scripts/run.py demo [ARGUMENTS OF ownflow serve]
python scripts/run.py test [ARGUMENTS OF pytest]
"""

import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV, TOOLS = ROOT / ".venv", ROOT / ".tools"
SCRIPTS = "Scripts" if os.name == "nt" else "bin"
BIN, UV = VENV / SCRIPTS, TOOLS / "uv" / SCRIPTS / "uv"
PYTHON = BIN / "python"

CONDA_PACKAGES = {  # By program.
    "ffmpeg": "ffmpeg",
    "firefox": "firefox",
    "mediamtx": "mediamtx",
    "mosquitto": "mosquitto",
    "npm": "nodejs>=26",
}
DEBIAN_PACKAGES = {"chromium": "chromium", "ffmpeg": "ffmpeg", "firefox": "firefox-esr", "mosquitto": "mosquitto"}


def demo(arguments: list[str]) -> int:
    install_packages(str(ROOT))
    command = [str(BIN / "ownflow"), "serve", *arguments]
    if os.name == "posix":
        os.execv(command[0], command)  # So that signals reach the server itself.
    return subprocess.call(command)


def test(arguments: list[str]) -> int:
    os.chdir(ROOT)
    os.environ["PATH"] = os.pathsep.join([str(BIN), os.environ["PATH"], "/usr/sbin", str(TOOLS / "bin")])
    install_packages(f"{ROOT}[test]")
    install_programs()
    require(["ownflow", "models"])
    link_packages_for_mypy()
    checks = ["ruff check", "ruff format --check", "mypy", "lint-imports", "npm run --silent --prefix web lint"]
    failed = [check for check in checks if announce(check.split()) != 0]
    # In order, so that the browser tests come last: Playwright keeps an event loop, beside which no other can run.
    if announce(["pytest", "--numprocesses=2", "--dist=loadfile", "--no-loadscope-reorder", *arguments]) != 0:
        failed.append("pytest")
    if failed:
        print("Failed:", ", ".join(failed), file=sys.stderr)
    return int(bool(failed))


def install_packages(project: str) -> None:
    """Again only when the requirements change or the checkout moves."""
    version = (ROOT / ".python-version").read_text().strip()
    wanted = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + f"{version} {project}".encode())
    stamp = VENV / f"installed-{wanted.hexdigest()[:16]}"
    if stamp.exists():
        return
    if not shutil.which(UV):
        require([sys.executable, "-m", "venv", TOOLS / "uv"])
        require([UV.with_name("python"), "-m", "pip", "install", "--quiet", "uv"])
    if not (VENV / f"python-{version}").exists():
        require([UV, "venv", "--quiet", "--clear", "--seed", "--python", version, VENV])
        (VENV / f"python-{version}").touch()
    require([UV, "pip", "install", "--compile-bytecode", "--python", VENV, "--editable", project])
    stamp.touch()


def install_programs() -> None:
    """Those that are not on PATH: Debian's if we may install them, and otherwise into .tools/."""
    missing = [package for program, package in DEBIAN_PACKAGES.items() if not shutil.which(program)]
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
