"""From a cue's evidence to a level on one scale, by how high that cue has gone in ordinary frames here."""

import numpy as np

_EDGES = 2 ** np.linspace(-6, 10, 1025)
_WIDEST = 3.0  # A greater ratio only says that in a typical frame next to nothing moves.
_RARE, _BRIEF = 1e-3, 0.3  # The share of the time, and the further seconds, that the highest peaks may leave out.


class Calibration:
    """Level 0 is the peak of a typical frame, and 1 is the alarm: well beyond the highest ordinary peaks."""

    def __init__(self, floor: float, margin: float, reach: float) -> None:
        """The alarm is at least at `floor`, at `margin` times the highest peaks, and beyond those by their ratio
        to the typical one to the power of `reach`: where peaks vary widely, higher ones are still to come."""
        self._floor, self._margin, self._reach = floor, margin, reach
        self.seconds = np.zeros(len(_EDGES) - 1)  # Spent with the frame's peak in each bin.
        self.watched = np.zeros(())  # Seconds, with none forgotten.
        self.summarise()

    def learn(self, peaks: np.ndarray, seconds: np.ndarray, horizon: float) -> None:
        spent = np.histogram(peaks, _EDGES, weights=seconds)[0]
        self.watched += spent.sum()
        # To a young memory everything is new, so its early peaks are soon forgotten.
        self.seconds *= np.exp(-spent.sum() / min(1 + float(self.watched) / 2, horizon))
        self.seconds += spent
        self.summarise()

    def summarise(self) -> None:
        below = np.concatenate([[0], np.cumsum(self.seconds)])
        half = below[-1] / 2
        typical, high = np.interp([half, max((1 - _RARE) * below[-1] - _BRIEF, half)], below, _EDGES) * (half > 0)
        self.typical = float(typical)
        spread = min(high / typical, _WIDEST) if typical else 1
        self.alarm = float(max(self._floor, high * max(self._margin, spread**self._reach)))
