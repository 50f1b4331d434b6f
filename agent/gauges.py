"""Running measures of the learner's health."""

import math
from collections.abc import Mapping

_SPAN = 60  # Frames.


def _decibels(squared_error: float) -> float:
    return -10 * math.log10(squared_error + 1e-7)


class Health:
    def __init__(self) -> None:
        self._miss = self._copy_miss = self._rank = self._surprise = 0.0
        self._scored = 0

    def record(self, summary: Mapping[str, float], surprise: float) -> None:
        self._rank, self._surprise = summary["feature_rank"], surprise
        if summary["age"] > 1:
            self._scored += 1
            share = 1 / min(self._scored, _SPAN)
            self._miss += share * (summary["miss"] - self._miss)
            self._copy_miss += share * (summary["copy_miss"] - self._copy_miss)

    def read(self) -> dict[str, float]:
        ours, copying = (_decibels(error) if self._scored else 0.0 for error in (self._miss, self._copy_miss))
        return {
            "feature_rank": self._rank,
            "gain_over_copy_db": ours - copying,
            "prediction_psnr": ours,
            "copy_psnr": copying,
            "surprise": self._surprise,
        }
