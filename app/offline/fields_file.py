"""`fields.h5`: one dataset a field, frames first."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from ownflow.agent import FieldSpec

from ..sources import Size

FORMAT = 1


class FieldsFile:
    """Each frame is one uncompressed chunk, so it is written and read without its neighbours."""

    def __init__(self, path: Path, specs: Sequence[FieldSpec], size: Size, about: Mapping[str, Any]) -> None:
        self._file = h5py.File(path, "x")
        self._file.attrs.update(format=FORMAT, size=size, about=json.dumps(about))
        self._datasets = {}
        for spec in specs:
            shape = spec.shape(size[1], size[0])
            dataset = self._file.create_dataset(
                spec.name, (0, *shape), spec.dtype, maxshape=(None, *shape), chunks=(1, *shape)
            )
            dataset.attrs.update(stride=spec.stride, unit=spec.unit, meaning=spec.meaning)
            self._datasets[spec.name] = dataset

    def append(self, arrays: Mapping[str, np.ndarray]) -> None:
        for name, dataset in self._datasets.items():
            array, count = np.ascontiguousarray(arrays[name], dataset.dtype), len(dataset)
            dataset.resize(count + 1, axis=0)
            dataset.id.write_direct_chunk((count,) + (0,) * array.ndim, array)

    def flush(self) -> None:
        self._file.flush()

    def close(self) -> None:
        self._file.close()
