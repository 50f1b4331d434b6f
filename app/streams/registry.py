"""All streams of one server."""

import asyncio
import logging
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from ..config import Settings, check_name
from ..errors import Conflict, NotFound, NotStored, UserError
from ..events.service import Events
from ..sources import Kind
from ..state.folder import StateFolder
from ..state.profile import Camera, Profile
from ..worker.link import LinkFactory
from ..worker.messages import Plan
from .checkpointer import Checkpointer
from .click_service import ClickService
from .corrections import digest
from .profile_file import ProfileFile
from .status import Origin
from .stream import Stream
from .supervisor import Supervisor

log = logging.getLogger(__name__)

_RUNNING = {"paused": False, "learning": True}


class Registry:
    def __init__(self, settings: Settings, folder: StateFolder, links: LinkFactory, events: Events) -> None:
        self._settings = settings
        self._folder = folder
        self._links = links
        self._events = events
        self._clicks = ClickService(settings.models, settings.device)
        self._streams: dict[str, Stream] = {}
        self._changing: set[str] = set()  # Names that are being added or removed.
        self._stopping = False

    def __iter__(self) -> Iterator[Stream]:
        return iter(list(self._streams.values()))

    def get(self, name: str) -> Stream:
        name = unicodedata.normalize("NFC", name)
        if name not in self._streams:
            known = ", ".join(list(self._streams)[:20]) or "none"
            raise NotFound(f"there is no stream {name[:64]!r}; the streams are: {known}")
        return self._streams[name]

    def start(self, plans: Sequence[Plan], on_bad_setup: Callable[[str], None]) -> None:
        """Start the configured streams, and those that were added through the API before."""
        if not self._settings.from_scratch:
            self._fetching = asyncio.create_task(self._clicks.fetch())
        names = dict.fromkeys([*(plan.name for plan in plans), *self._folder.names()])
        profiles = {name: self._read_profile(name) for name in names}
        added = {name: profile.added for name, profile in profiles.items() if profile.added}
        origin = Origin.DEFAULT if self._settings.demo_by_default else Origin.CONFIG
        for plan in plans:
            if origin is Origin.CONFIG or not (plan.name in added or (added and profiles[plan.name].removed)):
                self._launch(plan, profiles[plan.name], origin, on_bad_setup)
        for name, camera in added.items():
            try:
                if name not in self._streams:
                    self._launch(self._admit(name, camera), profiles[name], Origin.API)
            except UserError as error:
                log.error("%s: is not started: %s", name, error)

    async def add(self, name: str | None, camera: Camera) -> Stream:
        plan = self._admit(name, camera)
        self._changing.add(plan.name)
        try:
            profile = await asyncio.to_thread(self._read_profile, plan.name)
            profile = profile.model_copy(update={"added": camera, "correction": None} | _RUNNING)
            await asyncio.to_thread(self._folder.write_profile, plan.name, profile)
        finally:
            self._changing.remove(plan.name)
        if self._stopping:
            raise Conflict("the server is stopping; the stream will start with it next time")
        log.info("%s: added, from %s", plan.name, plan.source.display)
        return self._launch(plan, profile, Origin.API)

    async def remove(self, name: str) -> None:
        """A stream that the API did not add may be named again at the next start, so it keeps what it has learned."""
        stream = self.get(name)
        name = stream.name
        if name in self._changing:
            raise Conflict(f"the stream {name} is being removed")
        self._changing.add(name)
        try:
            place = await self._prepare_removal(stream)
            del self._streams[name]
            await stream.stop()
            old = place and await asyncio.to_thread(self._folder.retire, name, place)
            try:
                await self._events.remove(name, returns=stream.origin is not Origin.API)
            except NotStored as error:
                log.error("%s: its events could not be deleted: %s", name, error)
        finally:
            self._changing.remove(name)
            self._share()
        log.info("%s: removed%s", name, f"; what it had learned is in {old}" if old else "")

    async def stop(self) -> None:
        self._stopping = True
        await asyncio.gather(*(stream.stop() for stream in self))
        self._clicks.close()

    async def _prepare_removal(self, stream: Stream) -> Path | None:
        """All that the disk may refuse. Returns where the stream's state should go, if anywhere."""
        if stream.origin is Origin.API:
            return await asyncio.to_thread(self._folder.make_place_aside, stream.name)
        await stream.profile.update(lambda _: {"removed": True, "added": None})
        return None

    def _admit(self, name: str | None, camera: Camera) -> Plan:
        source = camera.spec()
        name = check_name(source.default_name if name is None else name)
        taken = {*self._streams, *self._changing}
        if name.casefold() in map(str.casefold, taken):  # They would share a folder on macOS and Windows.
            raise Conflict(f"there is already a stream {name!r}; give this one another name")
        if len(taken) >= self._settings.max_streams:
            raise Conflict(f"the server has its limit of {self._settings.max_streams} streams; raise max_streams")
        return self._settings.plan(name, source)

    def _launch(
        self, plan: Plan, profile: Profile, origin: Origin, on_bad_setup: Callable[[str], None] = lambda _: None
    ) -> Stream:
        settings, name, configured = self._settings, plan.name, digest(plan.source)
        fresh = settings.fresh or settings.from_scratch
        changes: dict[str, Any] = {"removed": False} | (_RUNNING if fresh else {})
        if profile.correction and profile.correction.of == configured:
            plan = replace(plan, source=settings.plan(name, profile.correction.camera.spec()).source)
        else:
            changes["correction"] = None
        file = ProfileFile(profile.model_copy(update=changes), partial(self._folder.write_profile, name))
        store = self._folder.checkpoints(name)
        checkpointer = Checkpointer(name, store, fresh=fresh, pretrained=not settings.from_scratch)
        watch = self._events.add(name, browser=plan.source.kind is Kind.BROWSER)
        supervisor = Supervisor(plan, self._links(plan), checkpointer, file, watch, self._clicks, settings)
        self._streams[name] = stream = Stream(supervisor, checkpointer, file, origin, configured, self._events)
        self._share()
        stream.start(on_bad_setup)
        return stream

    def _share(self) -> None:
        if self._settings.threads is None:
            for stream in self:
                stream.share(len(self._streams))

    def _read_profile(self, name: str) -> Profile:
        try:
            return self._folder.read_profile(name)
        except UserError as error:
            log.error("%s: %s", name, error)
            return self._folder.recover_profile(name)
