"""The classical methods that the learner is compared with, and the scores that compare them.

Frames are RGB. Flows follow the `flow` field: the point now at p was at p − flow.
"""

import math

import cv2
import numpy as np


def grey(frame: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)


def dis(previous: np.ndarray, current: np.ndarray) -> np.ndarray:
    """OpenCV's DIS, medium preset, on grey frames."""
    solver = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    return -solver.calc(grey(current), grey(previous), None)


def farneback(previous: np.ndarray, current: np.ndarray) -> np.ndarray:
    return -yardstick(grey(current), grey(previous))


def yardstick(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The Farnebäck call, on grey frames, whose time is the unit of a step's cost."""
    return cv2.calcOpticalFlowFarneback(a, b, None, 0.5, 3, 15, 3, 5, 1.2, 0)


FLOW_BASELINES = {"DIS": dis, "Farnebäck": farneback}


def extrapolate(frame: np.ndarray, flow: np.ndarray) -> np.ndarray:
    """Moves a frame on by a flow, with bicubic sampling."""
    y, x = np.indices(frame.shape[:2], np.float32)
    return cv2.remap(frame, x - flow[..., 0], y - flow[..., 1], cv2.INTER_CUBIC, None, cv2.BORDER_REPLICATE)


def end_point_error(flow: np.ndarray, truth: np.ndarray) -> float:
    """The mean distance, in pixels, over arrays that end in an axis of x and y."""
    error = flow - truth
    return float(np.hypot(error[..., 0], error[..., 1]).mean())


def squared_error(frame: np.ndarray, truth: np.ndarray) -> float:
    return cv2.norm(frame, truth, cv2.NORM_L2SQR) / truth.size


def psnr(mean_squared_error: float) -> float:
    return 10 * math.log10(255**2 / mean_squared_error) if mean_squared_error else math.inf
