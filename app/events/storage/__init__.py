"""Events on disk: rows in SQLite, and pictures as files beside it."""
