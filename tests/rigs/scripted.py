"""Frames with scripted tracks, for testing events apart from the agent."""

from functools import cache
from types import SimpleNamespace

import cv2
import numpy as np

from ownflow.app.events.detection.observation import Observation
from ownflow.app.events.event import Detection
from ownflow.app.sources import Picture, Sizing

SIZE = (160, 120)
SOURCE_SIZE = (320, 240)


@cache
def scenery(seed=0):
    blobs = np.random.default_rng(seed).integers(30, 226, (24, 32, 3), np.uint8)
    return cv2.resize(blobs, SOURCE_SIZE, interpolation=cv2.INTER_CUBIC)


def frame_of(time, picture=None, cut=False):
    picture = scenery() if picture is None else picture
    shown = Picture(SOURCE_SIZE, lambda size: cv2.resize(picture, size, interpolation=cv2.INTER_AREA), time, cut=cut)
    return shown.frame(Sizing(SIZE))


def observation(time, picture=None, cut=False, **found):
    return Observation(frame_of(time, picture, cut), time, **found)


def track(x, y=60, number=1, label=None):
    return {"id": number, "label": label, "box": (x - 5, y - 10, x + 5, y + 10), "centre": (x, y), "score": 0.9}


def fields(**found):
    return SimpleNamespace(**{"tracks": [], "changes": [], "contacts": [], "oddities": []} | found)


class Learner:
    ignored = accepted = ()


def detection(kind="seen", start=1000.0, **more):
    return Detection(kind=kind, start=start, **{"box": (40, 30, 60, 70), "size": SIZE, "track": 1} | more)


def crossing(start, direction="left", **more):
    return detection("crossed", start, end=start, direction=direction, **{"zone": "door"} | more)
