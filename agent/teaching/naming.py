"""Which label each pixel and each track has."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
import torch
from torch import Tensor

from ..inference.moment import Moment
from ..inference.state import FrameState
from ..models.readout import label_odds
from ..runtime.devices import exclusive
from ..tracking.boxes import Box, bounds, pieces, reframed, whole
from ..tracking.tracks import Tracker, Tracking
from .outlines import outline

_NAMED, _UNNAMED = 0.45, 0.25  # The shares of a track that a label must cover to be given, and to be kept.
_WHOLE = 0.7  # A thing at rest keeps its outline while this share of it has the look, so that it does not crumble.
_VOTE_RATE = 0.4  # Per look.
_MOST_RESTING = 24
_SMALLEST = 0.0004  # Of the frame: the least area of a thing that is known by its look alone.


@dataclass(frozen=True, eq=False)
class Reading:
    """The read-out on one frame, worked out when it is asked for."""

    state: FrameState
    moment: Moment
    rows: Tensor
    shown: Sequence[int]  # The labels that the read-out gives out: all but instances.
    pinned: Sequence[tuple[int, np.ndarray]]  # The label and mask of each clicked thing and correction, oldest first.

    @torch.no_grad()
    def read(self, indices: Sequence[int]) -> np.ndarray:
        """H×W uint8: which of these labels each pixel looks like, or 0."""
        (height, width), things = self.moment.size, self.state.things
        if not indices:
            return np.zeros((height, width), np.uint8)
        general = () if things.general is None else (things.general.features, things.general.carry)
        with exclusive(self.rows.device):
            odds = label_odds(
                self.rows[[k - 1 for k in indices]], things.features, things.meaning.roles, *general or (None,)
            )
            found = outline(odds, self.state.motion.pictures.now, things.thumbnail)[:height, :width].cpu().numpy()
        return cv2.LUT(found, np.pad(np.array([0, *indices], np.uint8), (0, 255 - len(indices))))

    @cached_property
    def labels(self) -> np.ndarray:
        labels = self.read(self.shown)
        for index, mask in self.pinned:
            labels[mask] = index
        return labels


def regions(mask: np.ndarray) -> list[tuple[Box, np.ndarray]]:
    """The connected pieces, largest first, without specks."""
    found = sorted(pieces(mask, max(round(_SMALLEST * mask.size), 4)), key=lambda piece: -np.count_nonzero(piece[1]))
    return [piece for piece in found if np.count_nonzero(piece[1]) > np.count_nonzero(found[0][1]) / 10]


class Naming:
    """Names the tracks that have a label's look, and has the tracker hold what has that look and is no track."""

    def __init__(self, tracker: Tracker) -> None:
        self._tracker = tracker
        self._votes: dict[int, np.ndarray] = {}
        self.names: dict[int, int] = {}
        self.resting: dict[int, np.ndarray] = {}

    def cut(self) -> None:
        self._votes, self.names, self.resting = {}, {}, {}

    def carry(self, flow: np.ndarray) -> None:
        for id, mask in self.resting.items():
            box = bounds(mask)
            step = (
                np.rint(cv2.mean(flow[box.window], mask[box.window].view(np.uint8))[:2]).astype(int).tolist()
                if box.area
                else []
            )
            if any(step):
                self.resting[id] = reframed(mask[box.window], box.shifted(*step), whole(mask))

    def look(self, reading: Reading, tracking: Tracking, clicked: Mapping[int, np.ndarray], *, afresh: bool) -> None:
        """`afresh` drops the past votes, since the user has just changed something."""
        labels, instances = reading.labels if reading.shown else None, tracking.instances
        before, self.resting = self.resting, {}
        votes, names, self._votes, self.names = {} if afresh else self._votes, self.names, {}, {}
        if labels is not None:
            for track in tracking.tracks:
                window = (track.box & whole(labels)).window
                shares = np.bincount(labels[window][instances[window] == track.id], minlength=256) / track.area
                past = votes.get(track.id, shares)
                shares = self._votes[track.id] = past + _VOTE_RATE * (shares - past)
                index = max(reading.shown, key=shares.__getitem__)
                if shares[index] > (_UNNAMED if names.get(track.id) == index and not afresh else _NAMED):
                    self.names[track.id] = index
            for id, mask in () if afresh else before.items():
                if id in names and self.names.get(id) == names[id] and self._votes[id][names[id]] > _WHOLE:
                    labels[mask & (labels == 0)] = names[id]
            self._find_resting(labels, tracking, before, clicked)
        for id in before.keys() - self.resting.keys() - clicked.keys():
            self._tracker.release(id)

    def _find_resting(
        self,
        labels: np.ndarray,
        tracking: Tracking,
        before: Mapping[int, np.ndarray],
        clicked: Mapping[int, np.ndarray],
    ) -> None:
        # While the camera is still, the tracker tells things that move apart better than their look does.
        astir = {track.id for track in tracking.tracks if track.moving and tracking.camera_speed < 0.5}
        kept = [id for id in before if id not in astir and id not in clicked]
        indices = np.flatnonzero(np.bincount(labels[::2, ::2].ravel())[1:]) + 1
        found = [(int(index), *piece) for index in indices for piece in regions(labels == index)]
        for index, box, mask in sorted(found, key=lambda region: -region[1].area)[:_MOST_RESTING]:
            owners = Counter(
                dict(
                    zip(
                        *(x.tolist() for x in np.unique(tracking.instances[box.window][mask], return_counts=True)),
                        strict=True,
                    )
                )
            )
            if sum(count for id, count in owners.items() if id and id not in kept) < 0.3 * owners.total():
                heirs = [id for id, _ in owners.most_common() if id in kept and id not in self.resting]
                id = heirs[0] if heirs else self._tracker.new_id()
                self.resting[id], self.names[id] = reframed(mask, box, whole(labels)), index
