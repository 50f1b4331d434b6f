"""Loading a user's own files, which call `add_loss` and `add_field`."""

import sys
from collections.abc import Iterable
from hashlib import sha256
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from os import PathLike
from pathlib import Path


def load_plugins(plugins: Iterable[str | PathLike[str]]) -> None:
    """Imports each `.py` file or module name, once in a process."""
    for plugin in map(str, plugins):
        try:
            if plugin.endswith(".py"):
                _import_file(Path(plugin).resolve())
            else:
                import_module(plugin)
        except Exception as error:
            raise ValueError(f"cannot load the plug-in {plugin}: {type(error).__name__}: {error}") from error


def _import_file(path: Path) -> None:
    name = f"ownflow_plugin_{sha256(bytes(path)).hexdigest()[:12]}"
    if name not in sys.modules:
        spec = spec_from_file_location(name, path)
        assert spec and spec.loader
        sys.modules[name] = module = module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
