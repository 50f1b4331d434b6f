"""Sharing out a frame's pixels among the layers."""

from collections.abc import Sequence

import cv2
import numpy as np

from .boxes import grown, pieces, whole
from .evidence import LEAST, Evidence
from .layer import Layer, median

_SQUARE = np.ones((3, 3), np.uint8)


def claim(layers: Sequence[Layer], evidence: Evidence, owners: np.ndarray, lag: np.ndarray) -> None:
    """Gives each pixel near a layer to the one that explains it best. `owners` counts from 1, and keeps its entries."""
    best = np.where(owners > 0, np.float32(np.inf), np.float32(-np.inf))
    lag *= ~evidence.moving & (evidence.odds > -1.6)
    for number, layer in enumerate(layers, 1):
        if layer.held:
            continue
        window = layer.box.window
        shape = cv2.extractChannel(layer.template, 3)
        reach = 2 * (1 + int(layer.size / 16)) + 1
        near = cv2.blur(shape, (reach, reach))
        odds, known = evidence.odds[window], evidence.known[window]
        rivals = [other for other in layers if other is not layer and other.box.meets(layer.box)]
        doubtful = not known.all()
        score = np.log(near + 0.02)
        if rivals or doubtful or layer.unseen:
            colour = np.minimum(layer.mismatch(evidence.colours) / 20, 3)
            motion = np.minimum(np.abs(evidence.flow[window] - layer.step) / (0.3 + 0.25 * abs(layer.step)), 3)
            score -= 0.7 * colour + 0.6 * motion + (0 if layer.id else 1) + (1 if layer.unseen else 0)
            score += 0.02 * layer.extent.y1  # What stands lower in the picture is nearer.
            if doubtful:
                odds = np.where(known, odds, odds + near * (2 - colour) - 0.4 * motion + 0.3)
            if layer.unseen:
                odds = np.minimum(odds, 2.5 - colour - motion)
        wins = (
            cv2.medianBlur((odds + 1.5 * near > 0.6).view(np.uint8), 3).view(bool)
            & (reached := near > 0.04)
            & (score > best[window])
        )
        if speed := abs(layer.step) * layer.moves:
            lag[window] += (
                speed / (layer.size + 10) * np.where(evidence.young[window], np.float32(5), np.float32(1)) * reached
            )
        wins &= lag[window] < 0.6
        np.copyto(best[window], score, where=wins)
        owners[window][wins] = number
    for number, layer in enumerate(layers, 1):
        layer.mask = owners[layer.box.window] == number


def adopt(layers: list[Layer], evidence: Evidence, owners: np.ndarray) -> None:
    """What is left over joins a layer that it touches and moves with, or starts one of its own."""
    spare = ((evidence.odds > 0) & (owners == 0)).view(np.uint8)
    spare = cv2.morphologyEx(cv2.medianBlur(spare, 3), cv2.MORPH_CLOSE, _SQUARE).view(bool) & (owners == 0)
    frame = whole(owners)
    for box, piece in pieces(spare, 4):
        window, area = box.window, np.count_nonzero(piece)
        moves = np.count_nonzero(evidence.moving[window] & piece) > 0.3 * area
        around = box.grown(2) & frame
        number = 0
        if owners[around.window].any():
            velocity = median(evidence.flow[window][piece])
            risen = 2 * np.count_nonzero(evidence.risen[window] & piece) > area
            padded = np.zeros((around.height, around.width), bool)
            padded[box.within(around)] = piece
            contacts = np.bincount(owners[around.window][grown(padded, 2)])
            strongest = 0.0
            for other in np.flatnonzero(contacts[1:]):
                layer = layers[other]
                alike = abs(velocity - layer.step) < 0.3 + 0.4 * abs(layer.step)
                small = area < 0.3 * layer.mass
                separate = risen and not small and not (layer.risen and layer.frames < 8)
                fits = (
                    not separate
                    and (alike or small)
                    and (moves or (not layer.moves and not evidence.young[window][piece].any()))
                )
                if fits and not layer.held and (strength := contacts[other + 1] * (1 + 2 * alike)) > strongest:
                    number, strongest = other + 1, strength
        if number:
            layers[number - 1].add(box, piece)
        elif moves and area >= LEAST and len(layers) < MOST:
            layers.append(Layer(box, piece, evidence))
            number = len(layers)
        owners[window][piece] = number


MOST = 250  # Layers at a time.
