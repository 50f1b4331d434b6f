"""Sharing out a frame's pixels among the layers. `owners` numbers them from 1."""

from collections.abc import Sequence

import cv2
import numpy as np

from .boxes import Box, grown, pieces, reframed, whole
from .evidence import LEAST, Evidence
from .grouping import is_second_figure
from .layer import Layer, foreign, median

MOST = 200  # Layers at a time.
_SQUARE = np.ones((3, 3), np.uint8)


def claim(layers: Sequence[Layer], evidence: Evidence, carried: np.ndarray, owners: np.ndarray) -> None:
    """Gives each pixel near a layer to the one that explains it best. `carried` is where the flow took each."""
    best = np.where(owners > 0, np.float32(np.inf), np.float32(-np.inf))
    for number, layer in enumerate(layers, 1):
        if not layer.held:
            window = layer.box.window
            wins, score = _bid(layer, evidence, carried[window] == number)
            if layer.rivals:
                wins &= score > best[window]
                np.copyto(best[window], score, where=wins)
            owners[window][wins] = number
    for number, layer in enumerate(layers, 1):
        layer.mask = owners[layer.box.window] == number
        least = max((0.3 if layer.unseen else 0.12) * layer.mass, 4)
        if not layer.held and np.count_nonzero(layer.mask) < least:
            owners[layer.box.window][layer.mask] = 0
            layer.mask[:] = False


def _bid(layer: Layer, evidence: Evidence, carried: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pixels that could be the layer's, and the log-likelihood of each."""
    window = layer.box.window
    odds, known, flow = evidence.odds[window], evidence.known[window], evidence.flow[window]
    unknown = np.count_nonzero(known) < known.size
    if not (layer.rivals or unknown or layer.unseen):
        score = shape = layer.drawn()[..., 3]
    else:
        shape, difference = layer.view(evidence.colours)
        colour = np.minimum(difference / 25, 2.5)
        motion = np.minimum(np.abs(flow - layer.step) / (0.3 + 0.25 * abs(layer.step)), 4)
        nearer = sum(layer.edges[3] > other.edges[3] + 1 for other in layer.rivals)  # What stands lower is in front.
        standing = 0.4 * nearer - 0.5 * (not layer.id) - 0.5 * (not layer.mature) - 0.7 * (layer.unseen > 0)
        score = np.log(shape + 0.04) - 0.7 * colour - 0.7 * motion + np.float32(0.5) * carried + standing
        if unknown:
            odds = np.where(known, odds, odds + shape * (2 - colour) - 0.4 * np.minimum(motion, 3) + 0.3)
        if layer.unseen:
            odds = np.minimum(odds, 2.5 - colour - 0.6 * motion)
    allowed = (
        evidence.moving[window].copy() if layer.moves else np.ones_like(known)
    )  # What stays behind is no part of it.
    allowed[(layer.extent & layer.box).within(layer.box)] = True
    allowed &= ~foreign(flow, layer.step)
    return cv2.medianBlur((odds + 3.5 * np.maximum(shape, 0.5) > 1.85).view(np.uint8), 3).view(bool) & allowed, score


def adopt(layers: list[Layer], evidence: Evidence, owners: np.ndarray) -> list[tuple[Layer, Box, np.ndarray]]:
    """What is left over joins a layer that it touches and moves with, or starts one of its own."""
    free, loose = owners == 0, []
    spare = cv2.medianBlur(((evidence.odds > 0) & free).view(np.uint8), 3)
    for box, piece in pieces(cv2.morphologyEx(spare, cv2.MORPH_CLOSE, _SQUARE).view(bool) & free, 6):
        window, area = box.window, np.count_nonzero(piece)
        moves = np.count_nonzero(evidence.moving[window] & piece) > 0.3 * area
        around = box.grown(2) & whole(owners)
        number, host = 0, None
        if owners[around.window].any():
            contacts = np.bincount(owners[around.window][grown(reframed(piece, box, around), 2)]).tolist()
            step = median(evidence.flow[window][piece])
            strongest = 0
            for other, layer in enumerate(layers[: len(contacts) - 1], 1):
                if not contacts[other] or layer.held:
                    continue
                alike = abs(step - layer.step) < 0.3 + 0.4 * abs(layer.step)
                small = area < (0.15 if layer.mature else 0.3) * layer.mass
                limb = small and not foreign(np.complex64([step]), layer.step)[0]
                fits = (alike or limb) and (moves or not (layer.moves or evidence.young[window][piece].any()))
                separate = layer.mature and not small and is_second_figure(box, layer.extent)
                inside = (box & layer.extent.grown(1)).area / box.area
                if layer.id and inside > (0.7 if box.height < 0.45 * layer.extent.height else 0.85):
                    host = layer
                if fits and not separate and (strength := contacts[other] * (1 + 2 * alike)) > strongest:
                    number, strongest = other, strength
        if number:
            layers[number - 1].add(box, piece)
        elif host:
            loose.append((host, box, piece))
        elif moves and area >= LEAST and len(layers) < MOST:
            layers.append(Layer(box, piece, evidence))
            number = len(layers)
        owners[window][piece] = number
    return loose
