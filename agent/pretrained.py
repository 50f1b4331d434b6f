"""Where the pretrained models' files are: in a folder that the user gave, or else in the Hugging Face cache."""

import os
from pathlib import Path
from typing import NamedTuple

type Folder = str | os.PathLike[str] | None


class Model(NamedTuple):
    repository: str
    files: tuple[str, ...]
    purpose: str

    def within(self, folder: str | os.PathLike[str]) -> Path:
        return Path(folder, self.repository.rpartition("/")[2])


TRUNK = Model("timm/mobilenetv3_large_100.ra_in1k", ("model.safetensors",), "general features")
CLICK_MODEL = Model("facebook/sam2.1-hiera-tiny", ("config.json", "model.safetensors"), "outlining a click")


class ModelMissing(Exception):
    """A pretrained model cannot be found, fetched or read."""

    @classmethod
    def of(cls, model: Model, cause: str) -> "ModelMissing":
        return cls(f"the model for {model.purpose}, {model.repository}, is missing ({cause}); run `ownflow models`")


def stored(model: Model, folder: Folder) -> Path | None:
    """The folder that holds all of the model's files, if they are on this machine."""
    if folder is not None:
        paths: list[object] = [model.within(folder) / name for name in model.files]
    else:
        from huggingface_hub import try_to_load_from_cache

        paths = [try_to_load_from_cache(model.repository, name) for name in model.files]
    files = [Path(path) for path in paths if isinstance(path, str | Path) and Path(path).is_file()]
    return files[0].parent if len(files) == len(model.files) else None


def locate(model: Model, folder: Folder) -> Path:
    """Downloads the model if need be. A user's own folder is only read."""
    if found := stored(model, folder):
        return found
    if folder is not None:
        raise ModelMissing.of(model, f"it is not in {model.within(folder)}")
    return _download(model, None)


def fetch_models(folder: Folder = None) -> list[Path]:
    """Downloads whatever is missing, into `folder` or the cache, and returns each model's folder."""
    return [stored(model, folder) or _download(model, folder) for model in (TRUNK, CLICK_MODEL)]


def _download(model: Model, folder: Folder) -> Path:
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url

    target = None if folder is None else model.within(folder)
    try:
        # One quick try first: with no network, a download would retry for half a minute.
        get_hf_file_metadata(hf_hub_url(model.repository, model.files[0]), timeout=5)
        paths = [hf_hub_download(model.repository, name, local_dir=target) for name in model.files]
    except Exception as error:  # The hub's client lets those of its HTTP library through.
        cause = error.strerror if isinstance(error, OSError) and error.strerror else "the hub cannot be reached"
        raise ModelMissing.of(model, cause) from error
    return Path(paths[0]).parent
