"""Publishes announcements, snapshots, counts and availability to an MQTT broker."""

import asyncio
import logging
import ssl
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, datetime, time
from functools import partial

import aiomqtt
import orjson

from ...errors import NotStored, UserError
from ...sources.addresses import Address
from ..event import Announcement, picture_names
from ..settings import EventSettings
from ..storage import queries
from ..storage.store import Store
from ..storage.writer import Writer
from ..stream import StreamEvents
from . import topics
from .courier import Courier, Undelivered

_PATIENCE = 10.0
_KEEPALIVE = 15
_LARGEST_PICTURE = 1_000_000  # Bytes. Brokers hang up on a message over their limit, which is often about this.
_STATE_SECONDS = (0.25, 30.0)  # The least and the most between looks at the retained topics.

_library_log = logging.Logger("mqtt", logging.CRITICAL)  # We say what failed, once.


class Mqtt(Courier):
    def __init__(self, settings: EventSettings, store: Store, streams: Mapping[str, StreamEvents]) -> None:
        assert settings.mqtt
        self._address = Address.parse(settings.mqtt.get_secret_value())
        super().__init__("mqtt", f"the MQTT broker at {self._address.host}", store, settings.mqtt_kinds)
        self._settings, self._streams = settings, streams
        self._status = topics.server_status(settings)
        try:
            self._tls = ssl.create_default_context(cafile=settings.mqtt_ca) if self._address.scheme == "mqtts" else None
        except OSError as error:
            raise UserError(f"cannot read the certificates in mqtt_ca: {error.strerror}") from None

    async def _connect(self) -> None:
        try:
            async with self._client() as client:
                try:
                    await self._serve(client)
                except asyncio.CancelledError:  # After a proper goodbye, the broker does not send our will.
                    with suppress(aiomqtt.MqttError):
                        await client.publish(self._status, "offline", retain=True)
                    raise
        except* aiomqtt.MqttError as errors:
            raise Undelivered(str(errors.exceptions[0])) from None

    def _client(self) -> aiomqtt.Client:
        address = self._address
        return aiomqtt.Client(
            address.host,
            address.port or (8883 if self._tls else 1883),
            username=address.user or None,
            password=address.password or None,
            identifier=f"ownflow/{self._settings.mqtt_prefix}",  # So that a stale connection's will comes first.
            will=aiomqtt.Will(self._status, "offline", qos=1, retain=True),
            tls_context=self._tls,
            timeout=_PATIENCE,
            keepalive=_KEEPALIVE,
            logger=_library_log,
        )

    async def _serve(self, client: aiomqtt.Client) -> None:
        await client.publish(self._status, "online", qos=1, retain=True)
        self._reached()
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._keep_states(client))
            tasks.create_task(self._deliver(partial(self._announce, client)))
            async for _ in client.messages:  # There are none, but this is what notices a lost connection.
                pass

    async def _announce(self, client: aiomqtt.Client, announcement: Announcement) -> None:
        topic = partial(topics.topic, self._settings, announcement.stream)
        if announcement.phase == "start":
            # First, so that whatever the alert sets off finds its picture.
            wanted = announcement.snapshot and self._settings.mqtt_pictures
            if wanted and (picture := await asyncio.to_thread(self._picture, announcement.id)):
                await client.publish(topic("snapshot"), picture, qos=1)
            alert = {"event_type": announcement.kind} | announcement.model_dump()
            await client.publish(topic("alerts"), orjson.dumps(alert), qos=1)
        await client.publish(topic("events"), announcement.model_dump_json(), qos=1)

    def _picture(self, event: int) -> bytes | None:
        names = picture_names(event)
        with suppress(OSError):  # It was deleted meanwhile.
            picture = self._store.pictures.path(event, names.snapshot).read_bytes()
            if len(picture) > _LARGEST_PICTURE:
                return self._store.pictures.path(event, names.thumbnail).read_bytes()
            return picture
        return None

    async def _keep_states(self, client: aiomqtt.Client) -> None:
        """Topics that are no longer ours are cleared, also those of an earlier run."""
        stored = orjson.loads(await self._store.read(queries.mark, "mqtt topics") or "[]")
        sent: dict[str, bytes] = dict.fromkeys(stored, b"")
        while True:
            changed, states = self._store.changed, await self._states()
            for topic in sent.keys() - states.keys():
                await client.publish(topic, b"", qos=1, retain=True)
            if states.keys() != sent.keys():
                with suppress(NotStored):
                    await self._store.write(Writer.set_mark, "mqtt topics", orjson.dumps(list(states)).decode())
            for topic, payload in states.items():
                if sent.get(topic) != payload:
                    await client.publish(topic, payload, qos=1, retain=True)
            sent = states
            await asyncio.sleep(_STATE_SECONDS[0])
            with suppress(TimeoutError):
                await asyncio.wait_for(changed.wait(), _STATE_SECONDS[1])

    async def _states(self) -> dict[str, bytes]:
        midnight = datetime.combine(date.today(), time()).timestamp()
        lasting, states = await self._store.read(queries.lasting), dict[str, bytes]()
        for stream in list(self._streams.values()):
            counts = await stream.counts(since=midnight)
            states |= topics.retained(self._settings, stream.name, stream.online, counts, lasting)
        return states
