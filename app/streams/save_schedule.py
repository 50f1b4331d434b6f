"""When to save, and what, so that a crash costs little and an SD card lasts."""

LEAST_SECONDS = 10.0
_MOST_SECONDS = 290.0
_SHARE_OF_LIFE = 1 / 110
_BULK_BYTES_A_SECOND = 6000  # Half a gigabyte a day.
_YOUNG_STEPS = 30_000
_YOUNG_BULK_BYTES = 100e6  # A young stream fills its memory at once, so it may write this much ahead of the rate.
_OPTIMISER_SAVES = 30  # Its state is large, and catches up within seconds if it is stale.


class SaveSchedule:
    """The weights are saved less often as a stream ages. The bulk, which is the remembered frames and the
    optimiser's state, goes with them whenever its allowance of bytes permits. Times are monotonic seconds.
    """

    def __init__(self, steps: int, now: float) -> None:
        self._steps = steps
        self._saved_at = now
        self._bulk_due = now - (steps < _YOUNG_STEPS) * _YOUNG_BULK_BYTES / _BULK_BYTES_A_SECOND
        self._without_optimiser = _OPTIMISER_SAVES  # What an earlier release left is replaced at the first save.

    def rested(self, now: float) -> bool:
        return now - self._saved_at >= LEAST_SECONDS

    def due(self, steps: int, now: float) -> bool:
        unsaved = steps - self._steps
        late = unsaved >= steps * _SHARE_OF_LIFE or now - self._saved_at >= _MOST_SECONDS
        return unsaved > 0 and late and self.rested(now)

    def bulk_due(self, now: float) -> bool:
        return now >= self._bulk_due

    def optimiser_due(self, now: float) -> bool:
        return self.bulk_due(now) and self._without_optimiser >= _OPTIMISER_SAVES

    def tried(self, now: float) -> None:
        self._saved_at = now

    def saved(self, steps: int, bulk_bytes: int, *, optimiser: bool) -> None:
        self._steps = steps
        self._bulk_due += bulk_bytes / _BULK_BYTES_A_SECOND
        self._without_optimiser = 0 if optimiser else self._without_optimiser + 1
