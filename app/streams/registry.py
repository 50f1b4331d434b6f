"""All streams of one server."""

import asyncio
import logging
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from ..config import Settings, check_name
from ..errors import Conflict, NotFound, UserError
from ..sources import parse_source
from ..state.folder import Added, Profile, StateFolder
from ..worker.link import LinkFactory
from ..worker.messages import Controls, Plan
from .checkpointer import Checkpointer
from .stream import Stream
from .supervisor import Supervisor

log = logging.getLogger(__name__)


class Registry:
    def __init__(self, settings: Settings, folder: StateFolder, links: LinkFactory) -> None:
        self._settings = settings
        self._folder = folder
        self._links = links
        self._streams: dict[str, Stream] = {}
        self._changing: set[str] = set()  # Names that are being added or removed.
        self._stopping = False

    def __iter__(self) -> Iterator[Stream]:
        return iter(list(self._streams.values()))

    def get(self, name: str) -> Stream:
        if name not in self._streams:
            known = ", ".join(list(self._streams)[:20]) or "none"
            raise NotFound(f"there is no stream {name[:64]!r}; the streams are: {known}")
        return self._streams[name]

    def start(self, plans: Sequence[Plan], on_bad_setup: Callable[[str], None]) -> None:
        """Start the configured streams, and those that were added through the API before."""
        for plan in plans:
            self._launch(plan, self._read_profile(plan.name), self._settings.fresh, on_bad_setup)
        for name in self._folder.names():
            if name in self._streams or (profile := self._read_profile(name)).added is None:
                continue
            try:
                self._launch(self._admit(name, profile.added), profile, self._settings.fresh)
            except UserError as error:
                log.error("%s: is not started: %s", name, error)

    async def add(self, name: str | None, added: Added) -> Stream:
        plan, profile = self._admit(name, added), Profile(added=added)
        self._changing.add(plan.name)
        try:
            await asyncio.to_thread(self._folder.write_profile, plan.name, profile)
        finally:
            self._changing.remove(plan.name)
        if self._stopping:
            raise Conflict("the server is stopping; the stream will start with it next time")
        log.info("%s: added, from %s", plan.name, plan.source.display)
        return self._launch(plan, profile, self._settings.fresh)

    async def remove(self, name: str) -> None:
        stream = self.get(name)
        del self._streams[name]
        self._changing.add(name)
        try:
            await stream.stop()
            old = await asyncio.to_thread(self._folder.retire, name)
        finally:
            self._changing.remove(name)
            self._share()
        log.info("%s: removed%s", name, f"; what it had learned is in {old}" if old else "")

    async def stop(self) -> None:
        self._stopping = True
        await asyncio.gather(*(stream.stop() for stream in self))

    def _admit(self, name: str | None, added: Added) -> Plan:
        source = parse_source(added.source, user=added.user, password=added.password, allow_files=False)
        name = check_name(source.default_name if name is None else name)
        taken = {*self._streams, *self._changing}
        if name.casefold() in map(str.casefold, taken):  # They would share a folder on macOS and Windows.
            raise Conflict(f"there is already a stream {name!r}; give this one another name")
        if len(taken) >= self._settings.max_streams:
            raise Conflict(f"the server has its limit of {self._settings.max_streams} streams; raise max_streams")
        return Plan(name, source, self._settings.size, self._settings.device)

    def _launch(
        self, plan: Plan, profile: Profile, fresh: bool, on_bad_setup: Callable[[str], None] = lambda _: None
    ) -> Stream:
        checkpointer = Checkpointer(plan.name, self._folder.checkpoints(plan.name), fresh=fresh)
        controls = Controls(profile.paused, profile.learning, self._settings.threads)
        supervisor = Supervisor(plan, self._links(plan), checkpointer, controls, self._settings.patience)
        stream = Stream(supervisor, checkpointer, profile, partial(self._folder.write_profile, plan.name))
        self._streams[plan.name] = stream
        self._share()
        stream.start(on_bad_setup)
        return stream

    def _share(self) -> None:
        if self._settings.threads is None:
            for stream in self:
                stream.share(len(self._streams))

    def _read_profile(self, name: str) -> Profile:
        try:
            profile = self._folder.read_profile(name)
            if self._settings.fresh and profile != (unpaused := Profile(added=profile.added)):
                self._folder.write_profile(name, unpaused)  # Random weights must not stay frozen.
                return unpaused
            return profile
        except UserError as error:
            log.error("%s: %s", name, error)
            return Profile()
