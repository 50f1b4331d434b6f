"""What a stream's watcher is told, and what it reports. It numbers its own events, from 1 in each life."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from .event import Detection
from .settings import WatchSettings
from .zones import Zone


@dataclass(frozen=True)
class Rules:
    settings: WatchSettings
    zones: Sequence[Zone] = ()
    usual: Sequence[Detection] = ()  # Events whose like is not to be reported.


@dataclass(frozen=True)
class Stills:
    snapshot: bytes
    thumbnail: bytes


@dataclass(frozen=True)
class Started:
    """A crossing is over at once: its `end` is set, and no `Ended` follows."""

    number: int
    event: Detection
    stills: Stills | None = None  # With them, a `Filmed` follows.


@dataclass(frozen=True)
class Ended:
    number: int
    event: Detection


@dataclass(frozen=True)
class Filmed:
    number: int
    clip: bytes | None


@dataclass(frozen=True)
class Counted:
    """A crossing that is usual here, and so only counted."""

    event: Detection


Update = Started | Ended | Filmed | Counted


@dataclass(frozen=True)
class Parting:
    """The last picture and seconds before the frames stopped, for an `offline` event."""

    stamp: float
    stills: Stills
    clip: bytes | None


@dataclass(frozen=True)
class News:
    updates: Sequence[Update]
    occupancy: Mapping[str, int]  # Tracks in each area that has any.
    parting: Parting | None = None  # For as long as no frame comes.
    last: bool = False  # The watcher has stopped, and a later one numbers its events anew.
