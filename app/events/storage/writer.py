"""Changes to the database and to the pictures. Each call is one transaction, and all come from one thread."""

import time
from collections.abc import Iterable, Sequence
from sqlite3 import Connection
from typing import Any

from ...errors import Conflict, UserError
from ..event import Detection, Kind, picture_names
from ..messages import Stills
from ..zones import ZONES, Zone
from . import queries
from .pictures import Pictures

MOST_USUAL = 256  # For each stream.
BATCH = 500  # Events that are deleted at a time, so that new ones do not wait long.


class Writer:
    def __init__(self, db: Connection, pictures: Pictures) -> None:
        self.db = db
        self.pictures = pictures

    def recover(self) -> None:
        """Ends the events that a crash has left open, when the server was last known to run."""
        self.pictures.tidy(queries.last_id(self.db, "events") + 1)
        alive = queries.mark(self.db, "alive") or 0
        for event in queries.lasting(self.db):
            self.end(event.id, max(alive, event.start))

    def start(self, stream: str, event: Detection, stills: Stills | None) -> int:
        with self.db:
            number = self.insert(stream, event)
            if stills:
                names = picture_names(number)
                size = self.pictures.write(number, {names.snapshot: stills.snapshot, names.thumbnail: stills.thumbnail})
                self.db.execute("UPDATE events SET stills = ? WHERE id = ?", (size, number))
        return number

    def insert(self, stream: str, event: Detection) -> int:
        """Within the caller's transaction."""
        subject = stream, event.kind, (event.label or "").casefold(), event.zone or ""
        self.db.execute("INSERT OR IGNORE INTO subjects VALUES (NULL, ?, ?, ?, ?)", subject)
        number = self.db.execute(
            """INSERT INTO events (subject, start, end, facts)
            SELECT id, ?, ?, ? FROM subjects WHERE (stream, kind, label, zone) = (?, ?, ?, ?)""",
            (event.start, event.end, _json(event), *subject),
        ).lastrowid
        assert number
        self.db.execute(
            "INSERT INTO hours VALUES (?, ?, ?) ON CONFLICT (hour) DO UPDATE SET last = excluded.last",
            (event.start // queries.HOUR, number, number),
        )
        self.db.execute("INSERT INTO journal VALUES (NULL, ?, 'start')", (number,))
        if event.kind is Kind.CROSSED:
            self._count(stream, event)
        return number

    def end(self, number: int, end: float, facts: Detection | None = None) -> None:
        with self.db:
            if self.db.execute(
                "UPDATE events SET end = max(?, start), facts = coalesce(?, facts) WHERE id = ? AND end IS NULL",
                (end, facts and _json(facts), number),
            ).rowcount:
                self.db.execute("INSERT INTO journal VALUES (NULL, ?, 'end')", (number,))
                self.db.execute(
                    "UPDATE usual SET facts = events.facts FROM events WHERE id = event AND event = ?", (number,)
                )

    def add_clip(self, number: int, clip: bytes) -> None:
        with self.db:
            if self.db.execute("SELECT 1 FROM events WHERE id = ?", (number,)).fetchone():
                size = self.pictures.write(number, {picture_names(number).clip: clip})
                self.db.execute("UPDATE events SET clip = ? WHERE id = ?", (size, number))

    def count(self, stream: str, crossing: Detection) -> None:
        with self.db:
            self._count(stream, crossing)

    def delete(self, number: int) -> None:
        """At a user's word, so a crossing no longer counts either."""
        event = queries.event(self.db, number)
        with self.db:
            self._discard([number])
            if event.kind is Kind.CROSSED:
                key = event.stream, event.start, event.zone, event.track
                self.db.execute("DELETE FROM crossings WHERE (stream, time, zone, track) = (?, ?, ?, ?)", key)

    def discard(self, where: str, *values: Any) -> bool:
        """Deletes a batch of the events that meet a condition, and says whether more may be left."""
        rows = self.db.execute(f"SELECT id FROM events WHERE {where} LIMIT {BATCH}", values).fetchall()
        with self.db:
            self._discard([row["id"] for row in rows])
        return len(rows) == BATCH

    def strip(self, numbers: Iterable[int]) -> None:
        """Removes events' pictures."""
        with self.db:
            for number in numbers:
                self.pictures.remove(number)
                self.db.execute("UPDATE events SET stills = 0, clip = 0 WHERE id = ?", (number,))

    def forget(self, stream: str) -> None:
        """Deletes what is stored of a stream that has no events left."""
        with self.db:
            for table in ("subjects", "crossings", "usual", "zones"):
                self.db.execute(f"DELETE FROM {table} WHERE stream = ?", (stream,))

    def set_zones(self, stream: str, zones: Sequence[Zone]) -> None:
        with self.db:
            self.db.execute("REPLACE INTO zones VALUES (?, ?)", (stream, ZONES.dump_json(list(zones)).decode()))

    def mark_usual(self, number: int) -> str:
        """Returns the event's stream."""
        event = queries.event(self.db, number)
        if event.kind is Kind.OFFLINE:
            raise UserError("an offline event cannot be usual; leave the kind out of mqtt_kinds or webhook_kinds")
        if not event.usual and len(queries.usual(self.db, event.stream)) >= MOST_USUAL:
            raise Conflict(f"the stream has its limit of {MOST_USUAL} usual events; take one back first")
        with self.db:
            self.db.execute("REPLACE INTO usual SELECT id, ?, facts FROM events WHERE id = ?", (event.stream, number))
        return event.stream

    def unmark_usual(self, number: int) -> str:
        with self.db:
            rows = self.db.execute("DELETE FROM usual WHERE event = ? RETURNING stream", (number,)).fetchall()
        return str(rows[0]["stream"]) if rows else queries.event(self.db, number).stream

    def set_mark(self, name: str, value: float | str) -> None:
        with self.db:
            self.db.execute("REPLACE INTO marks VALUES (?, ?)", (name, value))

    def note_alive(self) -> None:
        if self.db.execute("SELECT 1 FROM events WHERE end IS NULL").fetchone():
            self.set_mark("alive", time.time())

    def _count(self, stream: str, crossing: Detection) -> None:
        self.db.execute(
            "REPLACE INTO crossings VALUES (?, ?, ?, ?, ?, ?)",
            (stream, crossing.start, crossing.zone, crossing.track, crossing.direction, crossing.label),
        )

    def _discard(self, numbers: Sequence[int]) -> None:
        """Pictures go first: that makes room on a full disk, and a crash then leaves none without its event."""
        for number in numbers:
            self.pictures.remove(number)
        self.db.executemany("DELETE FROM events WHERE id = ?", [(number,) for number in numbers])


def _json(event: Detection) -> str:
    return event.model_dump_json(exclude_defaults=True)
