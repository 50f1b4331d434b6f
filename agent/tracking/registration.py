"""The camera's own motion, and where the frame lies on the picture of the background."""

import math

import cv2
import numpy as np

_STRIDE = 8
_STILL = 0.04  # Pixels a frame. Slower drift is left for the background to absorb.
_CLOSE = 0.2  # Pixels a frame, within which a flow agrees with the camera's.
_REACH = 24.0  # Pixels by which the frame may stray from the background's picture before that is moved.
_FAR = 32.0  # Pixels that a camera covers in about a second when it travels, and not when it shakes.
_NEAR = 10.0  # The same, when one motion does not fit the scenery.
_SHAKE = 0.3  # Seconds within which a jolt swings back.
_EARLY = 10  # Frames in which the way covered says little.
_EYE = np.eye(3)


class Registration:
    """`pose` takes a point of the frame to the background's picture, which stays put while the camera shakes."""

    def __init__(self, height: int, width: int) -> None:
        self.size = width, height
        self.grid = np.dstack(np.meshgrid(np.arange(width), np.arange(height))).astype(np.float32)
        self._points = _basis(self.grid[sparse])
        self._corners = np.array([[0, 0, 1], [width, 0, 1], [0, height, 1], [width, height, 1]], float).T
        self.pose, self.step, self.speed = _EYE, np.zeros((2, 3)), 0.0
        self.travels = False  # Whether the camera goes somewhere, so that no picture of the background lasts.
        self._way = np.zeros((2, 3))  # The sum of the last second's steps.
        self._trend = np.zeros((2, 3))  # The same, with the shaking smoothed out.
        self._calm = self._frames = 0

    @property
    def aligned(self) -> bool:
        return self.pose is _EYE

    @property
    def due(self) -> bool:
        """Whether the background's picture should be moved to where the frame is."""
        return not self.aligned and (self._calm > 8 or self._reach(self.pose[:2] - _EYE[:2]) > _REACH)

    def anchor(self) -> None:
        self.pose = _EYE

    def follow(
        self, flow: np.ndarray, trust: np.ndarray, greys: tuple[np.ndarray, np.ndarray], seconds: float
    ) -> np.ndarray:
        """The flow less the camera's. `trust` weighs the points `sparse`, and `greys` are the last frame and this."""
        values, trust = flow[sparse].reshape(-1, 2), trust.ravel() + np.float32(1e-3)
        speeds = np.abs(values[:, 0]) + np.abs(values[:, 1])
        self.step, self.speed = np.zeros((2, 3)), 0.0
        if trust @ (speeds < _STILL) < 0.4 * trust.sum():
            step = _fit(self._points, values, trust)
            misses = np.abs(values.T - step @ self._points).sum(0)
            better = trust @ (misses < _CLOSE) > 1.1 * (trust @ (speeds < _CLOSE))
            if (speed := self._reach(step)) > 2 * _STILL and (better or speed < _CLOSE):
                self.step, self.speed = step, speed
                if not self._explains(*greys, trust):
                    self.step, self.speed = np.zeros((2, 3)), 0.0
        self._calm = 0 if self.speed else self._calm + 1
        self._judge_travel(values, trust, seconds)
        if not self.speed:
            return flow
        self.pose = self.pose @ (_EYE - np.vstack([self.step, np.zeros(3)]))
        return flow - cv2.transform(self.grid, self.step)

    def _explains(self, last: np.ndarray, now: np.ndarray, trust: np.ndarray) -> bool:
        """Whether the pictures agree better for the step. On a bare wall, the flow follows any shadow."""
        moved, still = (cv2.blur(cv2.absdiff(now, each), (_STRIDE,) * 2)[sparse] for each in (self.carry(last), last))
        return bool(trust @ moved.ravel() < trust @ still.ravel())

    def _judge_travel(self, values: np.ndarray, trust: np.ndarray, seconds: float) -> None:
        self._frames += 1
        self._way = (self._way * math.exp(-seconds) + self.step) * (self._calm < 4)
        way, near = self._reach(self._way), _NEAR * min(self._frames / _EARLY, 1) ** 2
        self._trend += min(seconds / _SHAKE, 1) * (self._way - self._trend)
        if not self.travels and self._frames > _EARLY:
            way = self._reach(self._trend)
        if self.travels or way <= near:
            self.travels &= way > 0.7 * near
            return
        strays = np.abs(values.T - self.step @ self._points).sum(0) > 1.5 * _CLOSE
        self.travels = bool(way > _FAR or trust @ strays > 0.3 * trust.sum())

    def carry(self, last: np.ndarray) -> np.ndarray:
        """The last frame as the camera would now see it."""
        if not self.speed:
            return last
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(last, _EYE[:2] - self.step, self.size, flags=flags, borderMode=cv2.BORDER_REPLICATE)

    def refine(self, grey: np.ndarray, background: np.ndarray, trust: np.ndarray) -> None:
        """A Gauss-Newton step towards the background's own picture, so that the flow's errors do not add up."""
        both = [cv2.blur(picture, (3, 3)) for picture in (self.to_background(grey), background)]
        some = np.s_[2:-2:5, 2:-2:5]
        seen, known = (picture[some].astype(np.float32).ravel() for picture in both)
        slopes = [cv2.Sobel(both[1], cv2.CV_16S, *order)[some].ravel() / np.float32(8) for order in ((1, 0), (0, 1))]
        weight = trust[some].ravel()
        gain = (known @ weight + 1) / (seen @ weight + 1)  # The exposure may have changed.
        basis, error = _basis(self.grid[some]), seen * gain - known
        jacobian = np.vstack([basis * slope for slope in slopes])
        weighted = jacobian * (weight / (1 + (error / 8) ** 2))
        normal = (weighted @ jacobian.T).astype(float)
        ridge = np.diag(np.tile([self.size[0] ** 2, self.size[1] ** 2, 1], 2) * 20.0)
        correction = np.linalg.solve(normal + ridge, weighted @ error).reshape(2, 3)
        self.pose = (_EYE + np.vstack([correction, np.zeros(3)])) @ self.pose

    def to_background(self, picture: np.ndarray) -> np.ndarray:
        return self._warp(picture, 0)

    def to_frame(self, picture: np.ndarray) -> np.ndarray:
        return self._warp(picture, cv2.WARP_INVERSE_MAP)

    def _warp(self, picture: np.ndarray, direction: int) -> np.ndarray:
        """Beyond the border, masks are false and pictures repeat."""
        if self.aligned:
            return picture
        if picture.dtype == bool:
            flags = cv2.INTER_NEAREST | direction
            return cv2.warpAffine(picture.view(np.uint8), self.pose[:2], self.size, flags=flags).view(bool)
        flags = (cv2.INTER_NEAREST if picture.dtype == np.int32 else cv2.INTER_LINEAR) | direction
        return cv2.warpAffine(picture, self.pose[:2], self.size, flags=flags, borderMode=cv2.BORDER_REPLICATE)

    def _reach(self, affine: np.ndarray) -> float:
        return float(np.abs(affine @ self._corners).max())


sparse = np.s_[_STRIDE // 2 :: _STRIDE, _STRIDE // 2 :: _STRIDE]


def _basis(points: np.ndarray) -> np.ndarray:
    """3×N: x, y and 1."""
    return np.vstack([points.reshape(-1, 2).T, np.ones(points.size // 2, np.float32)])


def _fit(basis: np.ndarray, values: np.ndarray, trust: np.ndarray) -> np.ndarray:
    """2×3 coefficients, refitted with the points that stray nearly left out."""
    values = np.ascontiguousarray(values.T)
    guess = np.median(values[:, trust >= trust.mean() / 2], 1, keepdims=True)
    for tolerance in (1.5, 0.5, 0.2):
        weighted = basis * (trust / (1 + np.square((values - guess) / tolerance).sum(0)) ** 2).astype(float)
        coefficients = np.linalg.solve(weighted @ basis.T + 1e-9 * _EYE, weighted @ values.T).T
        guess = coefficients @ basis
    return coefficients
