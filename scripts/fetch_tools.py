"""Installs programs that the tests need into a folder. `run.py test` calls it from inside the venv.

python scripts/fetch_tools.py FOLDER PACKAGE...    from conda-forge, in place of what FOLDER has from there
python scripts/fetch_tools.py FOLDER chromium      Playwright's build, since conda-forge has none
"""

import asyncio
import shlex
import subprocess
import sys
from pathlib import Path

import rattler
from playwright.sync_api import sync_playwright


async def fetch_packages(folder: Path, packages: list[str]) -> None:
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], packages, virtual_packages=machine)
    await rattler.install(records, folder, show_progress=False)


def fetch_chromium(folder: Path) -> None:
    if subprocess.call([sys.executable, "-m", "playwright", "install", "--no-shell", "chromium"]) != 0:
        sys.exit("Chromium could not be downloaded: install it so that `chromium` is on PATH.")
    launcher = folder / "bin" / "chromium"
    with sync_playwright() as playwright:
        launcher.write_text(f'#!/bin/sh\nexec {shlex.quote(playwright.chromium.executable_path)} "$@"\n')
    launcher.chmod(0o755)


if __name__ == "__main__":
    if sys.argv[2:] == ["chromium"]:
        fetch_chromium(Path(sys.argv[1]))
    else:
        asyncio.run(fetch_packages(Path(sys.argv[1]), sys.argv[2:]))
