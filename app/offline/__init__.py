"""`ownflow run`: every frame of some recordings, written out as arrays, a video, tables, events and a checkpoint."""
