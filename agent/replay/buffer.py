"""A bounded replay buffer."""

from collections.abc import Callable, Iterable, Iterator
from uuid import uuid4

import numpy as np

from ..checkpoint import Arrays


def new_id(kind: str) -> str:
    """Random, not seeded: a store takes an id that it already holds to mean the same content."""
    return f"{kind}-{uuid4().hex}"


class ReplayBuffer:
    """A few recent records, and a reservoir that is a fair sample of the rest of life.

    The reservoir takes at least `turnover` of what it is offered, so that an old agent still makes room for a
    new scene. Only the reservoir is saved: it changes slowly, which spares the disk.
    """

    def __init__(self, kind: str, recent: int, lasting: int, turnover: float, rng: np.random.Generator) -> None:
        self.kind, self._rng = kind, rng
        self._room, self._turnover = (recent, lasting), turnover
        self._recent: list[Arrays] = []
        self.lasting: dict[str, Arrays] = {}
        self.offered = 0

    def __bool__(self) -> bool:
        return bool(self._recent or self.lasting)

    def __iter__(self) -> Iterator[Arrays]:
        """Each record once."""
        return iter({id(record): record for record in (*self._recent, *self.lasting.values())}.values())

    @property
    def full(self) -> bool:
        return len(self.lasting) == self._room[1]

    def add(self, record: Arrays, *, worth_keeping: bool = True) -> None:
        if len(self._recent) == self._room[0]:
            del self._recent[self._rng.integers(len(self._recent))]
        self._recent.append(record)
        if worth_keeping:
            self.offered += 1
            self._keep(record)

    def _keep(self, record: Arrays) -> None:
        if self.full:
            if self._rng.random() > max(self._room[1] / self.offered, self._turnover):
                return
            del self.lasting[list(self.lasting)[self._rng.integers(len(self.lasting))]]
        self.lasting[new_id(self.kind)] = record

    def draw(self, recent_share: float) -> Arrays:
        recent = self._recent and (not self.lasting or self._rng.random() < recent_share)
        records = self._recent if recent else list(self.lasting.values())
        return records[self._rng.integers(len(records))]

    def discard(self, unwanted: Callable[[Arrays], bool]) -> None:
        self._recent = [record for record in self._recent if not unwanted(record)]
        self.lasting = {key: record for key, record in self.lasting.items() if not unwanted(record)}

    def rewrite(self, change: Callable[[Arrays], Arrays]) -> None:
        """Replaces every record, under a new id."""
        changed = {id(record): change(record) for record in self}
        self._recent = [changed[id(record)] for record in self._recent]
        self.lasting = {new_id(self.kind): changed[id(record)] for record in self.lasting.values()}

    def restore(self, records: Iterable[tuple[str, Arrays]], offered: int) -> None:
        self.lasting = dict(list(records)[: self._room[1]])
        self.offered = max(offered, len(self.lasting))
