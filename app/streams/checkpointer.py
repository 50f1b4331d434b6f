"""Moves what was learned between a worker and the state folder."""

import asyncio
import logging
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from ownflow.agent.checkpoint import Checkpoint, CheckpointError

from ..errors import Conflict, NotStored, UserError
from ..state.checkpoints import CheckpointStore, Previous
from ..state.folder import storing
from ..worker.messages import Command, Load, Scrub, Snapshot
from .channel import Channel
from .recovery import Divergences
from .save_schedule import SaveSchedule

log = logging.getLogger(__name__)


class Checkpointer:
    """Outlives its workers. One change at a time, so that the disk sees them in order."""

    def __init__(self, name: str, store: CheckpointStore, *, fresh: bool = False, pretrained: bool = True) -> None:
        self.failure: str | None = None
        self.saves = 0
        self.failed_saves = 0
        self.divergences = Divergences()
        self.pretrained = pretrained
        self._name = name
        self._store = store
        self._fresh = fresh
        self._must_start_over = False  # What is on disk is not the worker's own, and must not be overwritten.
        self._schedule = SaveSchedule(0, time.monotonic())
        self._revision = 0  # Of what was taught, at the last save to both slots.
        self._given: Mapping[str, Any] | None = None
        self._turn = asyncio.Lock()
        self._disk = asyncio.Lock()

    @property
    def previous(self) -> Previous | None:
        return self._store.previous

    async def resume(self, channel: Channel) -> str | None:
        """Give a new worker the best state that works. Returns what went wrong on the way, if anything."""
        async with self._turn:
            found = await self._on_disk(self._store.load)
            checkpoints, problems = ([], []) if self._fresh else (found.checkpoints, found.damage)
            if checkpoints and self.divergences.count > 1:
                problems.append("learning from the newest checkpoint went wrong again")
            outcome = await self._load_best(channel, checkpoints, problems)
            self._begin(channel)
            self._given = checkpoints[0].given if checkpoints else None
            if self.divergences.count > 3 and not found.damage:  # The state worth keeping is set aside already.
                return f"{problems[0]}; {outcome}" if problems else None
            self._must_start_over = self._fresh or bool(problems)
            if self._must_start_over:
                with suppress(NotStored):  # The stream starts all the same, and each save tries again.
                    if old := await self._start_over(channel):
                        outcome += f", and the old files are in {old}"
            return f"{problems[0]}; {outcome}" if problems else None

    async def save_if_due(self, channel: Channel) -> None:
        async with self._turn:
            status, now = channel.agent_status, time.monotonic()
            taught = status.revision != self._revision
            if self._schedule.rested(now) if self.failure else taught or self._schedule.due(status.steps, now):
                await self._save(channel, both_slots=taught)

    async def save(self, channel: Channel) -> None:
        """Everything, as at an exit."""
        async with self._turn:
            await self._save(channel, whole=True)

    async def check_room(self) -> None:
        try:
            await self._on_disk(self._store.check_room)
        except NotStored as error:
            self._note(error)
            raise

    async def change[T](self, channel: Channel, command: Command[T], inverse: Command[Any]) -> T:
        """Returns only once the change is on disk. If the disk fills at that very moment, `inverse` takes it back."""
        async with self._turn:
            await self.check_room()
            answer = await channel.ask(command)
            try:
                await self._save(channel, both_slots=True)
            except NotStored:
                await channel.ask(inverse)
                raise
            return answer

    async def replace(self, channel: Channel, load: Load) -> None:
        async with self._turn:
            await self._replace(channel, load)

    async def revert(self, channel: Channel) -> None:
        async with self._turn:
            if (checkpoint := await self._on_disk(self._store.load_previous)) is None:
                self._store.previous = None
                raise Conflict("there is no earlier state to go back to")
            await self._replace(channel, Load(checkpoint))

    async def scrub(self, channel: Channel) -> None:
        """Takes what the worker ignores out of every picture on disk, those that were set aside included."""
        async with self._turn:
            if not await self._save(channel, both_slots=True):
                raise NotStored("the older checkpoint could not be replaced")
        for store in await self._on_disk(self._store.displaced):
            await self._scrub_displaced(channel, store)

    async def settle(self) -> None:
        """Wait for a write that is still under way."""
        async with self._disk:
            pass

    async def _load_best(self, channel: Channel, checkpoints: list[Checkpoint], problems: list[str]) -> str:
        for load, outcome in self.divergences.choices(checkpoints, self.pretrained):
            try:
                await channel.ask(load)
            except Conflict:  # The worker has died, which says nothing of the checkpoint.
                raise
            except UserError as error:
                problems.append(str(error))
            else:
                return outcome
        await channel.ask(Load(None, self.pretrained))
        return "started anew"

    def _begin(self, channel: Channel) -> None:
        self._schedule = SaveSchedule(channel.agent_status.steps, time.monotonic())
        self._revision = channel.agent_status.revision

    async def _replace(self, channel: Channel, load: Load) -> None:
        await self.check_room()
        await self._save(channel, whole=True)
        previous = _previous(channel)
        await channel.ask(load)
        try:
            await self._start_over(channel, previous)
        except NotStored:
            found = await self._on_disk(self._store.load)
            await channel.ask(Load(found.checkpoints[0]))
            raise
        finally:
            self._begin(channel)
        self.divergences = Divergences()

    async def _scrub_displaced(self, channel: Channel, store: CheckpointStore) -> None:
        try:
            found = await self._on_disk(store.load)
        except NotStored as error:
            log.warning("%s: a state that was set aside keeps its pictures: %s", self._name, error)
            return
        for checkpoint in found.checkpoints[:1]:
            if clean := await channel.ask(Scrub(checkpoint)):
                await self._write(partial(store.save, clean, both_slots=True))

    async def _save(self, channel: Channel, *, both_slots: bool = False, whole: bool = False) -> bool:
        """Whether every slot that was asked for is written."""
        if self._must_start_over:
            await self._start_over(channel)
            return True
        now, status = time.monotonic(), channel.agent_status
        optimiser = whole or self._schedule.optimiser_due(now)
        checkpoint = await channel.ask(Snapshot(self._store.records, optimiser))
        if not (both_slots or whole or self._schedule.bulk_due(now)) and checkpoint.given == self._given:
            checkpoint = replace(checkpoint, records={key: {} for key in self._store.records})
        complete = await self._write(partial(self._store.save, checkpoint, both_slots=both_slots))
        bulk = sum(a.nbytes for part in (checkpoint.optimiser, *checkpoint.records.values()) for a in part.values())
        self._schedule.saved(status.steps, bulk, optimiser=optimiser)
        self._given = checkpoint.given
        if both_slots:
            self._revision = status.revision
        return complete

    async def _start_over(self, channel: Channel, previous: Previous | None = None) -> Path | None:
        checkpoint = await channel.ask(Snapshot())
        old = await self._write(partial(self._store.start_over, checkpoint, previous))
        self._fresh = self._must_start_over = False
        self._given = checkpoint.given
        if old:
            log.info("%s: what it had learned is set aside in %s", self._name, old)
        return old

    async def _write[T](self, work: Callable[[], T]) -> T:
        self._schedule.tried(time.monotonic())
        try:
            answer = await self._on_disk(work)
        except NotStored as error:
            self.failed_saves += 1
            self._note(error)
            raise
        if self.failure:
            log.info("%s: saving works again", self._name)
        self.failure = None
        self.saves += 1
        return answer

    def _note(self, error: NotStored) -> None:
        if self.failure is None:
            log.error("%s: cannot save what it learns: %s", self._name, error)
        self.failure = f"what is learned now is not being saved: {error}"

    async def _on_disk[T](self, work: Callable[[], T]) -> T:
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


def _previous(channel: Channel) -> Previous:
    status = channel.agent_status
    return Previous(steps=status.steps, labels=status.taught.names, at=time.time())
