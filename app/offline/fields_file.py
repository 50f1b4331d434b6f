"""`fields.h5`: one dataset a field, frames first."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from ownflow.agent import FieldSpec

from ..sources import Size
from .staged_file import StagedFile


class FieldsFile:
    """Each frame is one uncompressed chunk, so it is written and read without its neighbours."""

    def __init__(self, path: Path, specs: Sequence[FieldSpec], size: Size) -> None:
        self._staged = StagedFile(path)
        self._file = h5py.File(self._staged, "w")
        self._file.attrs.update(size=size)
        self._datasets = {}
        for spec in specs:
            shape = spec.shape(size[1], size[0])
            dataset = self._file.create_dataset(
                spec.name, (0, *shape), spec.dtype, maxshape=(None, *shape), chunks=(1, *shape)
            )
            dataset.attrs.update(stride=spec.stride, unit=spec.unit, meaning=spec.meaning)
            self._datasets[spec.name] = dataset

    def describe(self, attributes: Mapping[str, Any]) -> None:
        """They are stored with the next frame. Tables are stored as JSON."""
        self._file.attrs.update({k: json.dumps(v) if isinstance(v, Mapping) else v for k, v in attributes.items()})

    def append(self, arrays: Mapping[str, np.ndarray]) -> None:
        """All of the frame is stored, or none."""
        for name, dataset in self._datasets.items():
            array, count = np.ascontiguousarray(arrays[name], dataset.dtype), len(dataset)
            dataset.resize(count + 1, axis=0)
            dataset.id.write_direct_chunk((count,) + (0,) * array.ndim, array)
        self._file.flush()
        self._staged.commit()

    def close(self) -> None:
        with self._staged:
            self._file.close()
