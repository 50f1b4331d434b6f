"""Scores for pictures, rankings and label maps. End-point error and PSNR are in `ownflow.app.baselines`."""

import cv2
import numpy as np
from numpy.typing import ArrayLike

from ownflow.app.baselines import grey


def ssim_map(frame: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """SSIM at each pixel of the grey frames, with the usual 11×11 Gaussian window of σ = 1.5."""

    def mean(picture: np.ndarray) -> np.ndarray:
        return cv2.GaussianBlur(picture, (11, 11), 1.5)

    a, b = grey(frame).astype(np.float32), grey(truth).astype(np.float32)
    mean_a, mean_b = mean(a), mean(b)
    product, squares = mean_a * mean_b, mean_a**2 + mean_b**2
    c1, c2 = (0.01 * 255) ** 2, (0.03 * 255) ** 2
    structure = (2 * (mean(a * b) - product) + c2) / (mean(a * a + b * b) - squares + c2)
    return (2 * product + c1) / (squares + c1) * structure


def difference(previous: np.ndarray, current: np.ndarray) -> np.ndarray:
    """The absolute change at each pixel, in grey levels, averaged over the colours."""
    return cv2.absdiff(previous, current) @ np.full(3, 1 / 3, np.float32)


def moving_region(previous: np.ndarray, current: np.ndarray) -> np.ndarray:
    """Where the picture changed by more than 5 grey levels on average within a few pixels."""
    return cv2.GaussianBlur(difference(previous, current), (0, 0), 2) > 5


def peak(heat: np.ndarray) -> float:
    """The mean of a map's highest 1%."""
    count = max(heat.size // 100, 1)
    return float(np.partition(heat.ravel(), -count)[-count:].mean())


def auroc(positives: ArrayLike, negatives: ArrayLike) -> float:
    """The chance that a positive scores above a negative. A tie counts half."""
    return float(np.sign(np.subtract.outer(positives, negatives)).mean() + 1) / 2


def confusion(truth: np.ndarray, guess: np.ndarray, classes: int) -> np.ndarray:
    """Pixel counts, with a row for each true class."""
    cells = truth.ravel().astype(np.intp) * classes + guess.ravel()
    return np.bincount(cells, minlength=classes**2).reshape(classes, classes)


def f1(counts: np.ndarray) -> np.ndarray:
    """Each class's F1, from a confusion matrix."""
    return 2 * np.diag(counts) / np.maximum(counts.sum(axis=0) + counts.sum(axis=1), 1)


def on_pixels(field: np.ndarray, stride: int, shape: tuple[int, ...]) -> np.ndarray:
    """A coarse field with each cell repeated over the pixels that it covers."""
    return field.repeat(stride, axis=0).repeat(stride, axis=1)[: shape[0], : shape[1]]
