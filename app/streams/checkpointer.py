"""Moves what was learned between a worker and the state folder."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NoReturn, TypeVar

from ownflow.agent.checkpoint import Checkpoint, CheckpointError

from ..errors import NotStored, UserError
from ..state.checkpoints import CheckpointStore
from ..state.folder import storing
from ..worker.messages import Command, Load, Snapshot
from .channel import Channel

T = TypeVar("T")
log = logging.getLogger(__name__)

SAVE_SECONDS = 10.0
_OPTIMISER_SECONDS = 300.0  # Its state is most of the bytes, and catches up within seconds if it is stale.


class Checkpointer:
    """Outlives its workers. One change at a time, so that the disk sees them in order."""

    def __init__(self, name: str, store: CheckpointStore, *, fresh: bool) -> None:
        self.failure: str | None = None
        self.saves = 0
        self.failed_saves = 0
        self.divergences = 0  # Since the last save that followed healthy learning.
        self._name = name
        self._store = store
        self._pretrained = not fresh
        self._must_set_aside = fresh
        self._optimiser_due = 0.0
        self._turn = asyncio.Lock()
        self._disk = asyncio.Lock()

    async def resume(self, channel: Channel) -> str | None:
        """Give a new worker the best state that works. Returns what went wrong on the way, if anything."""
        async with self._turn:
            if self._must_set_aside:
                if old := await self._on_disk(self._store.set_aside):
                    log.info("%s: starts from random weights; what it had learned is in %s", self._name, old)
                self._must_set_aside = False
            found = await self._on_disk(self._store.load)
            problems, outcome = found.damage, "started anew"
            for load, description in self._fallbacks(found.checkpoints, problems):
                try:
                    await channel.ask(load)
                except UserError as error:
                    problems.append(str(error))
                else:
                    outcome = description
                    break
            else:
                await channel.ask(Load(None, self._pretrained))
            if not problems:
                return None
            old = await self._start_over(channel)
            return f"{problems[0]}; {outcome}, and the old files are in {old}"

    async def keep_saving(self, channel: Channel, steps: Callable[[], int]) -> NoReturn:
        saved = steps()
        clock = asyncio.get_running_loop().time
        due = clock() + SAVE_SECONDS
        while True:
            await asyncio.sleep(due - clock())
            due = clock() + SAVE_SECONDS
            if (now := steps()) != saved or self.failure:
                try:
                    await self.save(channel, optimiser=False)
                except UserError:
                    continue
                saved, self.divergences = now, 0

    async def save(self, channel: Channel, *, optimiser: bool = True) -> None:
        async with self._turn:
            await self._save(channel, optimiser=optimiser, both_slots=False)

    async def change(self, channel: Channel, command: Command[T], undo: Command[T] | None = None) -> T:
        """Returns only once the change is on disk."""
        async with self._turn:
            answer = await channel.ask(command)
            try:
                await self._save(channel, optimiser=False, both_slots=True)
            except NotStored as error:
                if undo is None:
                    raise NotStored(f"the change holds for now, but is not saved: {error}") from None
                await channel.ask(undo)
                raise
            return answer

    async def replace(self, channel: Channel, load: Load) -> None:
        async with self._turn:
            await self._save(channel, optimiser=True, both_slots=False)
            await channel.ask(load)
            try:
                old = await self._start_over(channel)
            except NotStored:
                found = await self._on_disk(self._store.load)
                await channel.ask(Load(found.checkpoints[0]))
                raise
            log.info("%s: what it had learned is set aside in %s", self._name, old)

    async def settle(self) -> None:
        """Wait for a write that is still under way."""
        async with self._disk:
            pass

    def _fallbacks(self, checkpoints: list[Checkpoint], problems: list[str]) -> Iterator[tuple[Load, str]]:
        distrusted = max(self.divergences - 1, 0)
        if distrusted and checkpoints:
            problems.append("learning from the newest checkpoint went wrong again")
        for checkpoint in checkpoints[:: -1 if distrusted else 1] if distrusted < 2 else []:
            yield Load(checkpoint), "resumed from the last good checkpoint"
        for checkpoint in checkpoints[:1]:
            yield Load(checkpoint, self._pretrained, new_weights=True), "kept the labels, with new weights"
            if distrusted < 2:
                yield Load(checkpoint.weights_only()), "kept the weights, without the labels"

    async def _save(self, channel: Channel, *, optimiser: bool, both_slots: bool) -> None:
        optimiser = optimiser or time.monotonic() >= self._optimiser_due
        checkpoint = await channel.ask(Snapshot(self._store.records, optimiser))
        try:
            await self._on_disk(lambda: self._store.save(checkpoint, both_slots=both_slots))
        except NotStored as error:
            self.failed_saves += 1
            if self.failure is None:
                log.error("%s: cannot save what it learns: %s", self._name, error)
            self.failure = f"what is learned now is not being saved: {error}"
            raise
        if self.failure:
            log.info("%s: saving works again", self._name)
        self.failure = None
        self.saves += 1
        if optimiser:
            self._optimiser_due = time.monotonic() + _OPTIMISER_SECONDS

    async def _start_over(self, channel: Channel) -> Path | None:
        checkpoint = await channel.ask(Snapshot())
        return await self._on_disk(lambda: self._store.start_over(checkpoint))

    async def _on_disk(self, work: Callable[[], T]) -> T:
        """A write cannot be cancelled, so its turn at the disk lasts until its thread is done."""

        def guarded() -> T:
            try:
                with storing():
                    return work()
            except CheckpointError as error:
                raise NotStored(f"the state is not fit to save: {error}") from None

        await self._disk.acquire()
        future = asyncio.get_running_loop().run_in_executor(None, guarded)
        future.add_done_callback(lambda _: self._disk.release())
        return await asyncio.shield(future)
