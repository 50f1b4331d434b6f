"""Short generated clips with known flow: layers that move, bend and occlude, seen by an imperfect camera."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cache

import cv2
import numpy as np
from numpy.random import Generator

from .textures import SIDE, colour, outline, texture

_HAND_HELD = 0.3  # The share of longer clips whose camera shakes.


@dataclass
class Clip:
    frames: np.ndarray  # T×H×W×3 uint8
    flows: np.ndarray  # (T − 1)×H×W×2: flows[t] belongs to frames[t + 1]
    things: np.ndarray  # T×H×W uint8: the layer that each pixel shows; 0 is the background


class _Layer:
    """A texture whose velocity is quadratic in position, may have folds as cloth does, and changes smoothly."""

    def __init__(self, rng: Generator, centre: np.ndarray, radius: float, speed: float, beats: np.ndarray) -> None:
        self.centre, self.radius = centre.astype(np.float32), float(radius)
        terms = np.zeros((6, 2))
        terms[0] = rng.normal(0, speed / 1.3, 2)
        deform = min(speed / radius, 0.12) * radius * rng.choice([0, 0.15, 0.4])
        turn, grow = rng.normal(0, deform), rng.normal(0, deform * 0.6)
        terms[1:3] = [[grow, turn], [-turn, grow]]
        if rng.random() < 0.4:
            terms[1:] += rng.normal(0, deform * 0.3, (5, 2))
        change = rng.normal(0, 1, (6, 2)) * np.abs(terms).mean(1, keepdims=True) * rng.choice([0.03, 0.1, 0.25])
        jitter = rng.choice([0, 0.03, 0.12])
        self.terms = [(terms * rng.normal(1, jitter) + change * t) * beat for t, beat in enumerate(beats)]
        self.shaken = False
        folds = 3 * (rng.random() < 0.3)
        self.waves = (rng.normal(0, 1, (2, folds)) / rng.uniform(8, 40, folds)).astype(np.float32)
        self.sway = rng.normal(0, min(speed, 4) * rng.uniform(0.03, 0.25), (folds, 2)).astype(np.float32)

    def shake(self, rng: Generator) -> None:
        """A hand's tremor: each step's share of it is partly the last one's."""
        size, memory = np.exp(rng.uniform(np.log(0.05), np.log(1.2))), rng.uniform(0.3, 0.95)
        tremor, self.shaken = rng.normal(0, size, 2), True
        for terms in self.terms:
            tremor = memory * tremor + rng.normal(0, size * np.sqrt(1 - memory**2), 2)
            terms[0] += tremor

    def velocity(self, points: np.ndarray, step: int) -> np.ndarray:
        x, y = np.clip((points - self.centre) / self.radius, -2, 2).T
        smooth = np.stack([np.ones_like(x), x, y, x * x, x * y, y * y], 1) @ self.terms[step].astype(np.float32)
        return smooth + np.sin(points @ self.waves) @ self.sway if len(self.sway) else smooth


class Studio:
    def __init__(self, rng: Generator, textures: int = 40) -> None:
        self.rng = rng
        # The share of bare walls. Above 0 it also brings uneven changes of light and hard compression.
        self.harsh = 0.0
        self.textures = [texture(rng) for _ in range(textures)]
        self.outlines = [outline(rng) for _ in range(textures)]

    def _renew(self) -> None:
        """Replaces one texture and one outline, so that long runs keep meeting new ones."""
        index = self.rng.integers(len(self.textures))
        self.textures[index], self.outlines[index] = texture(self.rng), outline(self.rng)

    def clip(
        self,
        width: int,
        height: int,
        length: int,
        fastest: float = 32,
        fixed: float = 0.25,
        *,
        bare_first: bool = False,
        video: bool = False,
    ) -> Clip:
        """`fixed` is the share of clips whose camera stands still. With `bare_first`, frame 0 shows no things.

        A `video` has been through H.264, which repeats what rests, noise and all.
        """
        rng = self.rng
        if rng.random() < 0.08:
            self._renew()
        pace = rng.uniform(*rng.choice([(0.3, 2), (2, 6), (6, fastest)], p=[0.25, 0.43, 0.32]))
        frames = np.zeros((length, height, width, 3), np.float32)
        clip = Clip(frames, np.zeros((length - 1, height, width, 2), np.float32), np.zeros(frames.shape[:3], np.uint8))
        extent = np.array([width, height])
        beats = _converted_beats(length, rng) if length > 2 and rng.random() < 0.15 else np.ones(length)
        camera = _Layer(rng, extent / 2, 150, 0 if rng.random() < fixed else pace * rng.uniform(0.1, 1), beats)
        parallax, shutter = rng.random() < 0.3, rng.choice([0, 0, 0, 0.3, 0.6])
        if length > 2 and rng.random() < _HAND_HELD:
            camera.shake(rng)
        self._paint(clip, 0, camera, shutter)
        bare = frames[0].copy()
        for index in range(1, 1 + rng.integers(1, 3 + width * height // 6000)):
            radius = np.exp(rng.uniform(np.log(9), np.log(max(85, 0.6 * height))))
            speed = pace * rng.uniform(0.1, 1.2) * (0.3 if parallax else rng.random() > 0.1)
            layer = _Layer(rng, rng.uniform(0, 1, 2) * extent, radius, speed, beats)
            for own, shared in zip(layer.terms, camera.terms, strict=True):
                own[0] += shared[0] * (parallax or camera.shaken)
            self._paint(clip, index, layer, shutter)
        if bare_first:
            frames[0] = bare
        clip.frames = _as_video(frames, rng) if video else self._photograph(frames)
        return clip

    def _paint(self, clip: Clip, index: int, layer: _Layer, shutter: float) -> None:
        rng = self.rng
        recolouring = np.eye(3)[rng.permutation(3)] * rng.uniform(0.6, 1.2)
        paint = cv2.transform(self.textures[rng.integers(len(self.textures))], recolouring)
        if self.harsh and rng.random() < self.harsh / (3 if index else 1):
            paint = _plaster(paint, self.outlines[rng.integers(len(self.outlines))], rng)
        mask = self.outlines[rng.integers(len(self.outlines))]
        angle = rng.uniform(0, 7) if rng.random() < 0.7 else 0
        turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]], np.float32)
        zoom, anchor = np.float32(rng.uniform(0.5, 1.15)), rng.uniform(60, SIDE - 60, 2).astype(np.float32)
        kernel = cv2.INTER_CUBIC if rng.random() < 0.5 else cv2.INTER_LINEAR
        shadow = rng.uniform(0.1, 0.4) if index and rng.random() < 0.15 else 0
        rim, relight = rng.choice([0, 0, 0.5]), rng.normal(0, rng.choice([0, 0, 0.025]))
        length, height, width = clip.things.shape
        reach = layer.radius * 1.5 + 6 + sum(np.abs(terms[0]).max() for terms in layer.terms[1:])
        low, high = np.maximum(layer.centre - reach, 0), layer.centre + reach
        box = np.s_[int(low[1]) : int(high[1]), int(low[0]) : int(high[0])] if index else np.s_[:, :]
        pixels = _pixels(width, height)[box]
        for t in range(length):
            points = pixels.reshape(-1, 2)
            for step in range(t, 0, -1):
                velocity = layer.velocity(points, step)
                points = points - velocity
                if step == t:
                    flow = velocity.reshape(pixels.shape)
            local = ((points - layer.centre) @ turn).reshape(pixels.shape)
            seen = cv2.remap(paint, local * zoom + anchor, None, kernel, None, cv2.BORDER_REFLECT)
            seen = seen * np.float32(1 + relight * t)
            alpha: np.ndarray = np.ones(pixels.shape[:2], np.float32)
            if index:
                cover = cv2.remap(mask, local * np.float32(100 / layer.radius) + SIDE / 2, None, cv2.INTER_LINEAR)
                alpha = cv2.GaussianBlur(cover / np.float32(255), (3, 3), 0.3 + rim / 2)
            inside = alpha > 0.5
            smear = layer.terms[t][0] * shutter
            seen, alpha = _smear(seen, smear), _smear(alpha, smear)
            canvas = clip.frames[t][box]
            if shadow:
                canvas *= 1 - shadow * cv2.blur(np.roll(alpha, (4, 3), (0, 1)), (7, 7))[..., None]
            canvas[:] = cv2.blendLinear(seen, np.ascontiguousarray(canvas), alpha, 1 - alpha)
            clip.things[t][box][inside] = index
            if t:
                np.copyto(clip.flows[t - 1][box], flow, where=inside[..., None])

    def _photograph(self, frames: np.ndarray) -> np.ndarray:
        """Focus, shading that stays put, exposure, mains flicker, sensor noise and JPEG."""
        rng = self.rng
        level = rng.uniform(0.2, 0.6) if rng.random() < 0.2 else 1
        focus, drift = rng.choice([0, 0, 0, 0.6, 1.0]), rng.choice([0, 0, 0.01, 0.05])
        flicker = rng.uniform(0, 0.04) if rng.random() < 0.15 else 0
        sigma, quality = rng.choice([0, 0.4, 0.7, 1.2, 2, 2, 4]), rng.choice([0, 0, 0, 0, 0, 90, 75, 55])
        patchy = 0.0
        if self.harsh and rng.random() < 0.45:
            drift, patchy, flicker = rng.uniform(0, 1, 3) * rng.integers(0, 2, 3) * (0.06, 0.025, 0.045)
            sigma, quality = rng.choice([0, 0.7, 2, 2]), rng.choice([0, 85, 70, 50, 35])
        rows = np.arange(frames.shape[1])[:, None, None] / rng.uniform(8, 30)
        lamps = rng.normal(0, rng.uniform(0.05, 0.2) * (rng.random() < 0.2), rng.integers(3, 14, 2))
        shading = level * np.exp(cv2.resize(lamps, frames.shape[2:0:-1], interpolation=cv2.INTER_CUBIC))[..., None]
        shots = []
        for frame in frames:
            frame = cv2.GaussianBlur(frame, (5, 5), focus) if focus else frame
            gain = shading * rng.normal(1, drift) * (1 + flicker * np.sin(rows + rng.uniform(0, 7)))
            if patchy:
                light = rng.normal(1, patchy, rng.integers(2, 7, 2))
                gain = gain * cv2.resize(light, frame.shape[1::-1], interpolation=cv2.INTER_CUBIC)[..., None]
            grain = rng.standard_normal(frame.shape, np.float32) * np.float32(sigma)
            shot = np.clip(frame * gain.astype(np.float32) + grain + 0.5, 0, 255).astype(np.uint8)
            if quality:
                shot = cv2.imdecode(cv2.imencode(".jpg", shot, [cv2.IMWRITE_JPEG_QUALITY, int(quality)])[1], 1)
            shots.append(shot)
        return np.stack(shots)


@cache
def _pixels(width: int, height: int) -> np.ndarray:
    return np.dstack(np.meshgrid(np.arange(width), np.arange(height))).astype(np.float32)


def _converted_beats(length: int, rng: Generator) -> np.ndarray:
    """The uneven times between frames that were picked from a faster camera's, in usual steps."""
    ratio = rng.uniform(1.2, 3.5)
    return np.diff(np.floor(np.arange(length + 1) * ratio + rng.random())) / ratio


def _as_video(frames: np.ndarray, rng: Generator) -> np.ndarray:
    import av  # Only the forecast's stage needs it, and a bare GPU machine lacks it.

    encoder, decoder = av.CodecContext.create("libx264", "w"), av.CodecContext.create("h264", "r")
    encoder.height, encoder.width = frames.shape[1:3]
    encoder.pix_fmt, encoder.time_base, encoder.thread_count = "yuv420p", Fraction(1, 30), 1
    encoder.options = {"qp": str(rng.integers(14, 28)), "preset": "veryfast", "bf": "0"}
    grain = rng.standard_normal(frames.shape, np.float32) * rng.choice([0, 0.5, 1.2])
    shots = [av.VideoFrame.from_ndarray(x, "rgb24") for x in np.clip(frames + grain + 0.5, 0, 255).astype(np.uint8)]
    packets = [packet for shot in [*shots, None] for packet in encoder.encode(shot)]
    return np.stack([shot.to_ndarray(format="rgb24") for packet in [*packets, None] for shot in decoder.decode(packet)])


def _plaster(paint: np.ndarray, spared: np.ndarray, rng: Generator) -> np.ndarray:
    """Covers a texture in one gently shaded colour, except inside an outline."""
    shade = cv2.resize(rng.normal(1, rng.uniform(0, 0.08), (3, 3)), (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)
    wall = cv2.merge([cv2.convertScaleAbs(shade, alpha=float(level)) for level in colour(rng)])
    share = spared / np.float32(255)
    return cv2.blendLinear(paint, wall, share, 1 - share)


def _smear(picture: np.ndarray, path: np.ndarray) -> np.ndarray:
    """Motion blur along `path` pixels."""
    half = np.clip(np.rint(path / 2), -5, 5).astype(int)
    if not half.any():
        return picture
    reach = np.abs(half).max()
    line = np.zeros((2 * reach + 1,) * 2, np.float32)
    cv2.line(line, (reach - half).tolist(), (reach + half).tolist(), 1)
    return cv2.filter2D(picture, -1, line / line.sum())
