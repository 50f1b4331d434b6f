import asyncio

import pytest

from benchmarks import crossings, events
from benchmarks.crossings import Crossing


def test_a_true_crossing_needs_four_pixels_on_each_side():
    xs = [490, 497, 503, 497, 504, 501, 496]
    rows = [(frame, 1, x - 5, 0, x + 5, 9) for frame, x in enumerate(xs)] + [
        (0, 2, 0, 0, 998, 9),
        (1, 2, 20, 0, 998, 9),
    ]
    assert list(crossings.true_crossings(rows, range(7), 1000)) == [("0.5", "left", 4), ("0.5", "right", 6)]


def test_crossings_match_once_by_line_direction_and_time():
    truths = [Crossing("a", "left", 0), Crossing("a", "left", 1), Crossing("a", "right", 5), Crossing("b", "left", 9)]
    found = [Crossing("a", "left", 1), Crossing("a", "left", 5), Crossing("b", "left", 11)]
    assert crossings.scores(truths, found) == pytest.approx(
        {"true": 4, "precision": 1 / 3, "recall": 0.25, "F1": 2 / 7}
    )
    assert crossings.scores(truths, [])["F1"] == 0


def test_pages_are_timed_for_every_filter(tmp_path, capsys):
    asyncio.run(events.pages(tmp_path, 50))
    assert "a label in one second" in capsys.readouterr().out
