"""`ownflow run`: every frame of a file or folder, written out as arrays, a video and a table."""

from .running import DEFAULT_FIELDS, run

__all__ = ["DEFAULT_FIELDS", "run"]
