"""One click, at first sight: a new agent steps up to the task's frame, is taught there, and plays the rest once.

J is the mean IoU of `instances == id` with the truth over all later frames. For a video with boxes, the figure is the
share of frames in which the mask's box has an IoU of at least a half with the true one.

ours        default settings
no models   the start weights, with neither the trunk nor the click model
scratch     random weights, and no models
DIS         the true first mask, carried along OpenCV's DIS flow
"""

import json
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Self

import cv2
import numpy as np

from ownflow.agent.tracking.boxes import bounds

from .harness import Options, Table, find, maker, read_video

if TYPE_CHECKING:
    from ownflow.agent import Agent

WAYS = ("ours", "no models", "scratch", "DIS")


@dataclass(frozen=True)
class Task:
    frames: list[np.ndarray]
    start: int
    point: tuple[float, float]
    masks: np.ndarray | None
    boxes: np.ndarray | None

    @classmethod
    def read(cls, folder: Path) -> Self:
        task, frames = json.loads((folder / "task.json").read_text("utf-8-sig")), list(read_video(folder / "video.mp4"))
        boxes = np.array(task["boxes"]) if "boxes" in task else None
        masks = np.load(folder / "labels.npz")["labels"] > 0 if boxes is None else None
        return cls(frames, task["frame"], (task["x"], task["y"]), masks, boxes)

    def first_mask(self) -> np.ndarray:
        if self.masks is not None:
            return self.masks[self.start]
        assert self.boxes is not None
        mask, (x0, y0, x1, y1) = np.zeros(self.frames[0].shape[:2], bool), self.boxes[self.start].round().astype(int)
        mask[y0:y1, x0:x1] = True
        return mask

    def score(self, index: int, mask: np.ndarray) -> float:
        if self.masks is not None:
            either = np.count_nonzero(mask | self.masks[index])
            return np.count_nonzero(mask & self.masks[index]) / either if either else 1
        assert self.boxes is not None
        boxes = np.array([bounds(mask), self.boxes[index]], float)
        shared = (boxes[:, 2:].min(0) - boxes[:, :2].max(0)).clip(0).prod()
        return float(shared >= 0.5 * ((boxes[:, 2:] - boxes[:, :2]).prod(1).sum() - shared))


def followed(agent: Agent, task: Task) -> Iterator[np.ndarray]:
    for frame in task.frames[: task.start + 1]:
        agent.step(frame)
    thing = agent.teach("thing", *task.point)
    for frame in task.frames[task.start + 1 :]:
        yield agent.step(frame)["instances"] == thing


def carried(task: Task) -> Iterator[np.ndarray]:
    dis, share = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM), task.first_mask().astype(np.float32)
    greys = [cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in task.frames[task.start :]]
    pixels = np.indices(share.shape, np.float32)[::-1].transpose(1, 2, 0)
    for before, now in pairwise(greys):
        share = cv2.remap(share, pixels + dis.calc(now, before, None), None, cv2.INTER_LINEAR)
        yield share > 0.5


def contact_sheet(task: Task, masks: list[np.ndarray]) -> np.ndarray:
    tiles = []
    for k in np.linspace(0, len(masks) - 1, 12).astype(int):
        tile = cv2.cvtColor(task.frames[task.start + 1 + k], cv2.COLOR_RGB2BGR)
        contours, _ = cv2.findContours(masks[k].view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
        tiles.append(cv2.drawContours(tile, contours, -1, (255, 0, 255), 1))
    return np.vstack([np.hstack(tiles[row : row + 4]) for row in (0, 4, 8)])


def main() -> None:
    options = Options(__doc__)
    options.data()
    options.subset("--ways", WAYS)
    options.add_argument("--videos", nargs="+", help="names of folders; by default all")
    options.add_argument("--pictures", type=Path, help="a folder for a sheet of our outlines on each video")
    args = options.parse_args()
    make, table = maker(args.device), Table("One click")

    for folder in [*find(args.data, "follow/*/"), *find(args.data, "bottles/")]:
        if args.videos and folder.name not in args.videos:
            continue
        task, figures = Task.read(folder), {}
        for way in args.ways:
            with tempfile.TemporaryDirectory() as empty:
                models = empty if way == "no models" else None
                masks = list(
                    carried(task) if way == "DIS" else followed(make(pretrained=way != "scratch", models=models), task)
                )
            figures[way] = float(np.mean([task.score(k, mask) for k, mask in enumerate(masks, task.start + 1)]))
            if args.pictures and way == "ours":
                cv2.imwrite(args.pictures / f"{folder.name}.jpg", contact_sheet(task, masks))
        table.add(folder.name, figures, "J" if task.boxes is None else "boxes")
    table.means()


if __name__ == "__main__":
    main()
