"""When a layer earns an id, and when it ends."""

import numpy as np

from .boxes import grown, reframed, whole
from .evidence import Evidence
from .layer import Layer, median

_HIDDEN = 5.0  # Seconds for which a thing may be hidden and keep its id.
_LEAVING = 0.3  # The same, at the frame's border.
_REST = 60.0  # Seconds after which a thing at rest is background.
_TRIAL = 60  # Frames that a layer has to prove itself.
_RIPPLING = 8  # Looks in a row at which a thing may seem to be ripples.
_WAY = 1.5  # Pixels that it must travel,
_SWING = 0.15  # and twice as many within this many seconds, which may be one swing of a leaf.


def proven(layer: Layer, evidence: Evidence) -> bool:
    """A thing gets somewhere, where leaves and ripples go to and fro. And it stands out, in colour or in motion."""
    if layer.proven or layer.rippling:
        return not layer.rippling
    distance, window = abs(layer.travel), layer.box.window
    way = _WAY if layer.age > _SWING else 2 * _WAY
    alone = layer.area > 150 and layer.score > 0.88 and not layer.rivals
    if layer.frames < (1 if alone else 2) or distance < max(way, 0.7 * layer.path) or not layer.area:
        return False
    if np.count_nonzero(evidence.young[window] & layer.mask) < 0.5 * layer.area:
        restless = float(evidence.usual[window].mean())
        far = distance * max(layer.size / 15, 1) > 10 * restless
        return far and layer.score > 0.75 and layer.area > 400 * min(restless, 0.5)
    around = layer.box.grown(6) & whole(evidence.odds)
    ring = evidence.flow[around.window][~grown(reframed(layer.mask, layer.box, around), 3)]
    if not layer.solid or not len(ring):
        return False
    return bool(np.median(np.abs(ring)) < 0.5 * abs(layer.step) < abs(median(ring) - layer.step))


def may_ripple(layer: Layer) -> bool:
    """Whether to look: it is large enough to tell, and the flow does not show it to be rigid."""
    due = not layer.id or layer.rippling > 0 or layer.frames % 6 == 0
    return due and layer.area > 200 and layer.errors.imag > 0.4 * layer.errors.real


def plain(layer: Layer, evidence: Evidence) -> bool:
    """Whether it stands out so well that it may be a lost thing, which has nothing left to prove."""
    calm = not layer.rippling and float(evidence.usual[layer.box.window].mean()) < 0.1
    return calm and layer.frames > 0 and layer.area > 60 and layer.score > 0.88


def doubtful(layer: Layer, evidence: Evidence) -> bool:
    """Whether it may well be ripples or leaves that the background has yet to learn."""
    if layer.id or layer.solid:
        return False
    return layer.rippling > 0 or bool(evidence.young[layer.box.window].all())


def over(layer: Layer, evidence: Evidence) -> bool:
    if layer.held:
        return False
    if layer.rippling > _RIPPLING:
        return True
    if not layer.id:
        return layer.unseen > 0 or layer.rest > 0.2 or layer.frames > (5 if doubtful(layer, evidence) else _TRIAL)
    inside = whole(evidence.odds).holds(layer.extent.grown(1))
    patience = min(_HIDDEN, 2 * (layer.age - layer.unseen)) if inside else _LEAVING
    # The further it has come, the surer it is no flicker, and the longer it may rest.
    return layer.unseen > patience or layer.rest > min(_REST, 0.5 + 10 * layer.path / layer.size)
