"""Questions to the database. Each is a function of a connection, and changes nothing."""

from sqlite3 import Connection, Row
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, BeforeValidator, Field, model_validator

from ...errors import NotFound
from ..event import Announcement, Detection, Direction, Event, Facts, Kind
from ..zones import ZONES, Zone

HOUR = 3600
LAST_ID = 2**63 - 1

Id = Annotated[int, Field(ge=0, le=LAST_ID)]
Time = Annotated[float, Field(ge=-1e14, le=1e14, description="Unix seconds")]

_EVENT = """
    events.id, stream, end, stills, clip, facts, events.id IN (SELECT event FROM usual) AS usual
    FROM events CROSS JOIN subjects ON subjects.id = subject
"""


def _split(values: list[str]) -> list[str]:
    return [word for value in values for word in value.split(",") if word]


class Parameters(BaseModel, extra="forbid"):
    """Those of a URL. One that is blank, as a form sends it, counts as not given."""

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, values: dict[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in values.items() if value != ""}


class Filter(Parameters):
    stream: str = ""
    kind: Annotated[list[Kind], BeforeValidator(_split)] = Field([], description="One, or several with commas")
    label: str = ""
    zone: str = ""
    since: Time | None = Field(default=None, description="Events that started at or after this Unix time")
    until: Time | None = Field(default=None, description="Events that started before this Unix time")
    after: Id = Field(default=0, description="Events with a higher id: the last one of the page before")
    before: Id = Field(default=LAST_ID, description="Events with a lower id, for pages with the newest first")
    order: Literal["oldest", "newest"] = "oldest"
    limit: int = Field(default=100, ge=1, le=1000)


class Tally(NamedTuple):
    time: float
    zone: str
    direction: Direction
    label: str | None
    crossings: int


def page(db: Connection, wanted: Filter) -> list[Event]:
    values: dict[str, Any] = dict(wanted) | {"label": wanted.label.casefold()}
    subjects = [f"{key} = :{key}" for key in ("stream", "label", "zone") if values[key]]
    if wanted.kind:
        subjects.append(f"kind IN ({', '.join(f"'{kind}'" for kind in set(wanted.kind))})")
    conditions = [f"subject IN (SELECT id FROM subjects WHERE {' AND '.join(subjects) or 'true'})"]
    if wanted.since is not None or wanted.until is not None:
        values["since"] = -1e14 if wanted.since is None else wanted.since
        values["until"] = 1e14 if wanted.until is None else wanted.until
        hours = values["since"] // HOUR, values["until"] // HOUR
        first, last = db.execute("SELECT min(first), max(last) FROM hours WHERE hour BETWEEN ? AND ?", hours).fetchone()
        if first is None:
            return []
        values |= {"after": max(wanted.after, first - 1), "before": min(wanted.before, last + 1)}
        conditions.append("start >= :since AND start < :until")
    order = "DESC" if wanted.order == "newest" else "ASC"
    ids = f"""
        SELECT id FROM events INDEXED BY events_by_subject
        WHERE {" AND ".join(conditions)} AND id > :after AND id < :before ORDER BY id {order} LIMIT :limit
    """
    rows = db.execute(f"SELECT {_EVENT} WHERE events.id IN ({ids}) ORDER BY events.id {order}", values)
    return [_event(row) for row in rows]


def event(db: Connection, number: int) -> Event:
    return _event(event_row(db, number))


def event_row(db: Connection, number: int) -> Row:
    row: Row | None = db.execute(f"SELECT {_EVENT} WHERE events.id = ?", (number,)).fetchone()
    if row is None:
        raise NotFound(f"there is no event {number}")
    return row


def lasting(db: Connection) -> list[Event]:
    return [_event(row) for row in db.execute(f"SELECT {_EVENT} WHERE end IS NULL")]


def announcements(db: Connection, position: int, limit: int) -> list[Announcement]:
    """Those after a position in the journal. A start reads as one, even if its event has ended since."""
    rows = db.execute("SELECT * FROM journal WHERE position > ? ORDER BY position LIMIT ?", (position, limit))
    found = []
    for row in rows.fetchall():
        facts = vars(event(db, row["event"]))
        if row["phase"] == "start" and facts["kind"] is not Kind.CROSSED:
            facts["end"] = None
        found.append(Announcement(**facts, phase=row["phase"], position=row["position"]))
    return found


def position_after(db: Connection, number: int | None) -> int:
    """The position of an event's start, or else of an earlier one's. With None, the journal's end."""
    if number is None:
        return last_id(db, "journal")
    earlier = "SELECT max(event) FROM journal WHERE event <= ?"
    return db.execute(f"SELECT min(position) FROM journal WHERE event = ({earlier})", (number,)).fetchone()[0] or 0


def last_id(db: Connection, table: str) -> int:
    return db.execute("SELECT max(seq) FROM sqlite_sequence WHERE name = ?", (table,)).fetchone()[0] or 0


def tallies(db: Connection, stream: str, since: float, until: float, step: float) -> list[Tally]:
    """Crossings in periods of `step` seconds, counted from `since`."""
    rows = db.execute(
        """
        SELECT :since + CAST((time - :since) / :step AS INTEGER) * :step, zone, direction, label, count(*)
        FROM crossings WHERE stream = :stream AND time >= :since AND time < :until GROUP BY 1, 2, 3, 4
        """,
        {"stream": stream, "since": since, "until": until, "step": step},
    )
    return [Tally(*row) for row in rows]


def zones(db: Connection, stream: str) -> list[Zone]:
    row = db.execute("SELECT zones FROM zones WHERE stream = ?", (stream,)).fetchone()
    return ZONES.validate_json(row[0]) if row else []


def usual(db: Connection, stream: str) -> list[Detection]:
    rows = db.execute("SELECT facts FROM usual WHERE stream = ? ORDER BY event", (stream,))
    return [Detection.model_validate_json(row[0]) for row in rows]


def marked_usual(db: Connection) -> list[Event]:
    """The events that were marked, including those that are no longer stored."""
    rows = db.execute("""
        SELECT event AS id, stream, usual.facts, end, stills, clip, true AS usual
        FROM usual LEFT JOIN events ON events.id = event ORDER BY event DESC
    """)
    return [_event(row) for row in rows]


def choices(db: Connection) -> dict[str, list[str]]:
    """The values of each filter that some event has."""
    rows = db.execute("SELECT * FROM subjects WHERE EXISTS (SELECT 1 FROM events WHERE subject = subjects.id)")
    subjects = rows.fetchall()
    return {f"{key}s": sorted({row[key] for row in subjects} - {""}) for key in ("stream", "label", "zone")}


def mark(db: Connection, name: str) -> Any:
    return db.execute("SELECT max(value) FROM marks WHERE name = ?", (name,)).fetchone()[0]


def picture_bytes(db: Connection) -> int:
    return int(db.execute("SELECT total(stills + clip) FROM events WHERE stills OR clip").fetchone()[0])


def database_bytes(db: Connection) -> int:
    return int(db.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size").fetchone()[0])


def _event(row: Row) -> Event:
    facts = Facts.model_validate_json(row["facts"])
    facts = facts.model_copy(update={"end": facts.end if row["end"] is None else row["end"]})
    flags = {"snapshot": bool(row["stills"]), "clip": bool(row["clip"]), "usual": bool(row["usual"])}
    return Event.of(facts, id=row["id"], stream=row["stream"], **flags)
