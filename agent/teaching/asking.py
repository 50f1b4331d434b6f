"""Questions to the click model, asked on the spot or off the stream's thread."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache

import numpy as np
import safetensors.numpy
import torch

from ..models.sam import ClickModel
from ..pretrained import Folder, ModelMissing

type Answerer = Callable[[bytes], Future[bytes]]
type Ask = Callable[..., dict[str, np.ndarray]]

_own_model = cache(ClickModel)  # One for all the agents of a process.


class Asker:
    def __init__(self, remote: Answerer | None, folder: Folder, device: torch.device, *, usable: bool) -> None:
        self._remote, self._folder, self._device, self.usable = (
            remote,
            None if folder is None else str(folder),
            device,
            usable,
        )
        self._thread = ThreadPoolExecutor(1, "ownflow-clicks")
        self.trouble: str | None = None  # Why the last question got no answer.

    def _ask(self, **question: np.ndarray) -> dict[str, np.ndarray]:
        asked = safetensors.numpy.save({name: np.ascontiguousarray(array) for name, array in question.items()})
        answer = self._remote(asked).result() if self._remote else _own_model(self._folder, self._device).answer(asked)
        return safetensors.numpy.load(answer)

    def run[T](self, job: Callable[[Ask], T]) -> T | None:
        """None if there is no click model. Any thread may call this."""
        if not self.usable:
            return None
        try:
            result = job(self._ask)
        except (ModelMissing, OSError) as error:
            self.trouble = f"Outlines are rough, since {error}."
            return None
        self.trouble = None
        return result

    def start[T](self, job: Callable[[Ask], T], *, wait: bool) -> Future[T | None]:
        if not wait:
            return self._thread.submit(self.run, job)
        done: Future[T | None] = Future()
        done.set_result(self.run(job))
        return done
