"""Snapshots and clips."""
