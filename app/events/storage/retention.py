"""Keeps the store within its age and its size."""

from ..event import Kind
from ..settings import EventSettings
from . import queries
from .writer import BATCH, Writer

_DAY = 86400
_ROUTINE = (Kind.CROSSED, Kind.INSIDE, Kind.SEEN)
_ROUTINE_AGEING = 10  # So that a busy line does not push out the pictures of the rare events.
_HEADROOM = 0.03  # Of the limit, freed beyond what must be, so that the search is not repeated for each event.


def prune(writer: Writer, settings: EventSettings, now: float) -> bool:
    """Does a part of the work, and says whether more is left."""
    return _by_age(writer, settings, now) or _by_size(writer, settings.keep_gigabytes * 1e9, now)


def _by_age(writer: Writer, settings: EventSettings, now: float) -> bool:
    oldest = now - settings.keep_days * _DAY
    started = "id <= (SELECT max(last) FROM hours WHERE hour <= ?)"
    if writer.discard(f"{started} AND end < ?", oldest // queries.HOUR, oldest):
        return True
    with writer.db as db:
        db.execute("DELETE FROM hours WHERE last < (SELECT min(id) FROM events)")
        db.execute(
            "DELETE FROM crossings WHERE stream IN (SELECT stream FROM zones) AND time < ?",
            (now - settings.keep_counts_days * _DAY,),
        )
    return False


def _by_size(writer: Writer, limit: float, now: float) -> bool:
    """Pictures go before events do, unless the database alone takes over half of the room."""
    database, pictures = queries.database_bytes(writer.db), queries.picture_bytes(writer.db)
    if database + pictures <= limit:
        return False
    if database > limit / 2 and writer.discard("end IS NOT NULL"):
        return True
    excess = queries.database_bytes(writer.db) + queries.picture_bytes(writer.db) - limit * (1 - _HEADROOM)
    rows = writer.db.execute(
        f"""SELECT events.id, stills + clip FROM events CROSS JOIN subjects ON subjects.id = subject
        WHERE stills OR clip ORDER BY (? - start) * iif(kind IN (?, ?, ?), ?, 1) DESC LIMIT {BATCH}""",
        (now, *_ROUTINE, _ROUTINE_AGEING),
    )
    stripped = []
    for number, size in rows.fetchall():
        if excess > 0:
            stripped.append(number)
            excess -= size
    writer.strip(stripped)
    return len(stripped) == BATCH
