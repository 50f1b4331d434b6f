"""Clicks, labels and outlines."""
