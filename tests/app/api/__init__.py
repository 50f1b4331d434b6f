"""The API against a real server. These tests share one, and leave it as they found it."""
