"""Procedural textures and outlines for the training scenes, with detail from four CC0 photos."""

import cv2
import numpy as np
import skimage.data
from numpy.random import Generator

SIDE = 256
PHOTOS = ("brick", "camera", "grass", "gravel")


def colour(rng: Generator) -> np.ndarray:
    return np.clip(rng.uniform(10, 245) + rng.normal(0, rng.choice([8, 30, 70]), 3), 0, 255).astype(np.float32)


def noise(rng: Generator, slope: float) -> np.ndarray:
    """Unit-variance noise whose amplitude falls as frequency to the power `slope`."""
    stretch = np.exp(rng.normal(0, 0.6))
    frequency = np.hypot(np.fft.fftfreq(SIDE)[:, None] * stretch, np.fft.rfftfreq(SIDE) / stretch) + 0.005
    field = np.fft.irfft2(np.fft.rfft2(rng.normal(size=(SIDE, SIDE))) / frequency**slope)
    return ((field - field.mean()) / field.std()).astype(np.float32)


def _grain(rng: Generator) -> np.ndarray:
    """One channel of fine structure: noise or a piece of a photo."""
    if rng.random() < 0.5:
        return noise(rng, rng.uniform(0.4, 1.8))
    photo = getattr(skimage.data, rng.choice(PHOTOS))()
    side = rng.integers(150, 512)
    y, x = rng.integers(0, 513 - side, 2)
    piece = cv2.resize(photo[y : y + side, x : x + side], (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    return ((piece - piece.mean()) / (piece.std() + 1)).astype(np.float32)


def _leaves(rng: Generator) -> np.ndarray:
    """Overlapping shapes of all sizes, which have the edge statistics of real pictures."""
    palette = [colour(rng) for _ in range(rng.integers(2, 9))]
    canvas = np.full((2 * SIDE, 2 * SIDE, 3), palette[0], np.uint8)
    smallest, kinds = rng.choice([3, 6, 14, 30]), rng.integers(0, 3, 2)
    radii = np.sort(smallest / rng.uniform(0.001, 1, int(rng.uniform(3000, 12000) / smallest**1.5)) ** 0.6)
    for radius in radii[::-1]:
        centre = rng.uniform(0, 2 * SIDE, 2)
        paint = np.clip(palette[rng.integers(len(palette))] + rng.normal(0, 14), 0, 255).tolist()
        corners = (centre + rng.normal(0, radius, (4, 2))).astype(np.int32)
        match rng.choice(kinds):
            case 0:
                axes = (int(radius), int(radius * rng.uniform(0.3, 1)))
                cv2.ellipse(canvas, centre.astype(int).tolist(), axes, rng.uniform(0, 180), 0, 360, paint, -1)
            case 1:
                cv2.fillPoly(canvas, [corners], paint)
            case _:
                cv2.rectangle(canvas, corners[0].tolist(), corners[1].tolist(), paint, rng.choice([-1, -1, 3]).item())
    return cv2.resize(canvas, (SIDE, SIDE), interpolation=cv2.INTER_AREA).astype(np.float32)


def _pattern(rng: Generator) -> np.ndarray:
    """Stripes or tiles, which repeat and so invite false matches."""
    y, x = np.mgrid[:SIDE, :SIDE] + noise(rng, 2.5) * rng.uniform(0, 3)
    wave = np.sin(x * 2 * np.pi / rng.uniform(5, 40))
    if rng.random() < 0.5:
        wave = np.maximum(wave, np.sin(y * 2 * np.pi / rng.uniform(5, 40)))
    share = np.clip(0.5 + (wave - rng.uniform(0, 0.8)) * rng.uniform(0.5, 3), 0, 1)[..., None]
    return share * colour(rng) + (1 - share) * colour(rng)


def texture(rng: Generator) -> np.ndarray:
    """SIDE × SIDE × 3 uint8."""
    match rng.choice(4, p=[0.45, 0.1, 0.25, 0.2]):
        case 0:
            base, grain = _leaves(rng), rng.choice([0.01, 0.05, 0.15])
        case 1:
            base, grain = _pattern(rng), rng.choice([0.02, 0.1])
        case 2:
            base = colour(rng) + noise(rng, 1.6)[..., None] * rng.normal(0, 15, 3)
            grain = rng.uniform(0.08, 0.4)
        case _:
            base, grain = colour(rng), rng.choice([0, 0.01, 0.03])
    light = np.exp(noise(rng, 2.5) * rng.choice([0.02, 0.1, 0.25]) + _grain(rng) * grain)
    picture = np.clip(base * light[..., None], 0, 255).astype(np.uint8)
    return cv2.GaussianBlur(picture, (0, 0), rng.choice([0.3, 0.5, 0.8, 1.5]))


def outline(rng: Generator) -> np.ndarray:
    """SIDE × SIDE uint8 opacity of a thing about 200 pixels across: a blob, a polygon, limbs or thin rods."""
    mask = np.zeros((SIDE, SIDE), np.uint8)
    kind = rng.choice(4, p=[0.4, 0.3, 0.18, 0.12])
    if kind < 2:
        angles = np.sort(rng.uniform(0, 2 * np.pi, rng.integers(4, 9))) if kind else np.linspace(0, 2 * np.pi, 90)
        waves = sum(rng.normal(0, 0.3 / k) * np.cos(k * angles + rng.uniform(0, 7)) for k in range(2, 9))
        radius = np.clip(95 * (1 + waves * rng.random()), 15, 124)
        points = SIDE / 2 + radius[:, None] * np.stack([np.cos(angles), np.sin(angles)], 1)
        cv2.fillPoly(mask, [points.astype(np.int32)], 255, cv2.LINE_AA)
        if rng.random() < 0.15:
            cv2.circle(mask, rng.integers(90, 166, 2).tolist(), int(rng.integers(10, 45)), 0, -1, cv2.LINE_AA)
        return mask
    hub = rng.integers(90, 166, 2).tolist()
    for _ in range(rng.integers(2, 7)):
        thickness = int(rng.integers(18, 50) if kind == 2 else rng.integers(4, 14))
        start = hub if kind == 2 else rng.integers(28, 228, 2).tolist()
        cv2.line(mask, start, rng.integers(28, 228, 2).tolist(), 255, thickness, cv2.LINE_AA)
    return mask
