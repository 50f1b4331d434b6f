"""What commit c4b3136 stored, after 260 steps on `Tabletop((160, 120))`.

`checkpoint.safetensors` and the folder `state`, whose paused stream `table` was added through the API, hold the same:
the labels, clicks, tuning and ignored region below, and a few records of each kind. `expected.npz` has the scene's next
six `frames` with their `truth`, the `labels` that this commit found in them, and the last one's `flow` and `features`.
"""

import tarfile
from pathlib import Path

LABELS = ["background", "ladybird", None, "toy", "top"]
CLICKS = [("ladybird", "look"), ("toy", "role"), ("top", "look"), ("background", "look")]
TUNING = {"learning_rate": 0.002, "lambda_r": 2.0}
IGNORED = [(0.0, 0.9, 0.1, 1.0)]


def unpack(folder):
    with tarfile.open(Path(__file__).parents[1] / "fixtures" / "format1.tar.xz") as archive:
        archive.extractall(folder)
    return Path(folder)
