"""The database's tables, and connections to it."""

import sqlite3
from pathlib import Path

FORMAT = 1

_TABLES = """
-- Every filter but time picks a few subjects, so one index serves them all. `label` is case-folded; '' is none.
CREATE TABLE subjects (
    id INTEGER PRIMARY KEY, stream TEXT NOT NULL, kind TEXT NOT NULL, label TEXT NOT NULL, zone TEXT NOT NULL,
    UNIQUE (stream, kind, label, zone)
);
CREATE TABLE events (
    id INTEGER PRIMARY KEY AUTOINCREMENT, subject INTEGER NOT NULL, start REAL NOT NULL, end REAL,
    stills INTEGER NOT NULL DEFAULT 0, clip INTEGER NOT NULL DEFAULT 0,  -- Their sizes in bytes.
    facts TEXT NOT NULL
);
CREATE INDEX events_by_subject ON events (subject, id, start);
CREATE INDEX lasting_events ON events (id) WHERE end IS NULL;
CREATE INDEX pictured_events ON events (subject, start, stills, clip) WHERE stills OR clip;

-- The ids that started in each hour. They turn a range of times into one of ids, even if the clock has jumped.
CREATE TABLE hours (hour INTEGER PRIMARY KEY, first INTEGER NOT NULL, last INTEGER NOT NULL);

CREATE TABLE journal (
    position INTEGER PRIMARY KEY AUTOINCREMENT, event INTEGER NOT NULL REFERENCES events ON DELETE CASCADE,
    phase TEXT NOT NULL
);
CREATE INDEX journal_by_event ON journal (event);

-- These three outlive the events that they came from.
CREATE TABLE crossings (
    stream TEXT, time REAL, zone TEXT, track INTEGER, direction TEXT NOT NULL, label TEXT,
    PRIMARY KEY (stream, time, zone, track)
) WITHOUT ROWID;
CREATE TABLE usual (event INTEGER PRIMARY KEY, stream TEXT NOT NULL, facts TEXT NOT NULL);
CREATE TABLE zones (stream TEXT PRIMARY KEY, zones TEXT NOT NULL);

CREATE TABLE marks (name TEXT PRIMARY KEY, value);
"""


class NewerFormat(sqlite3.OperationalError):
    pass


def connect(path: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(path)
    connection.row_factory = sqlite3.Row
    return connection


def connect_to_write(path: Path) -> sqlite3.Connection:
    """Makes the database if there is none. A commit is on the disk when it returns."""
    path.touch(0o600)
    connection = connect(path)
    try:
        (found,) = connection.execute("PRAGMA user_version").fetchone()
        if found > FORMAT:
            raise NewerFormat(f"its format is {found}, from a newer release; this one reads format {FORMAT}")
        if not found:
            connection.executescript(
                f"PRAGMA auto_vacuum = FULL; BEGIN; {_TABLES} PRAGMA user_version = {FORMAT}; COMMIT;"
            )
        connection.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA journal_size_limit = 4000000;"
            "PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;"
        )
    except sqlite3.Error:
        connection.close()
        raise
    return connection
