"""The tracks as users read them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..catalogue import ROLES, STRIDE
from ..tracking.boxes import whole
from .lessons import Named

_SOME_ROLE = 0.1  # A thing whose strongest role is weaker has none yet.


def list_tracks(named: Named, fields: Mapping[str, np.ndarray]) -> list[dict[str, Any]]:
    instances, entries = named.tracking.instances, []
    for track in named.tracking.tracks:
        box = track.box & whole(instances)
        rows, columns = np.nonzero(instances[box.window] == track.id)
        step = len(rows) // 200 + 1
        rows, columns = rows[::step] + box.y0, columns[::step] + box.x0
        if not len(rows):
            continue
        cells = rows // STRIDE, columns // STRIDE
        roles, index = fields["roles"][cells].mean(0), named.names.get(track.id)
        entries.append({
            "id": track.id,
            "label": named.labels[index] if index else None,
            "box": list(map(int, box)),
            "centre": list(map(float, track.centre)),
            "velocity": np.sort(fields["flow"][rows, columns], 0)[len(rows) // 2].tolist(),
            "area": track.area,
            "score": float(track.score),
            "affordance": float(fields["affordance"][cells].max(1).mean()),
            "role": ROLES[roles.argmax()] if roles.max() > _SOME_ROLE else None,
        })  # fmt: skip
    return entries
