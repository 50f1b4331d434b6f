"""The paper's claims about flow, tested.

solvers  A + λE minimised over v alone, with φ fixed. With φ = I this is Horn and Schunck's method. Brightness,
         RGB and feature group 1 are then compared on the group's own grid, at equal contrast and one λ
pole     what each group's velocity makes of the barber's pole, after learning from it
"""

from collections.abc import Callable
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor

from ownflow.agent import CATALOGUE
from ownflow.agent.losses.regularity import roughness
from ownflow.agent.ops import energy, resize, shrink
from ownflow.agent.ops.conjugation import material_derivative, transport_residual
from ownflow.agent.scenes import BarberPole
from ownflow.app.baselines import end_point_error, farneback
from ownflow.app.colour import colourise

from . import streams
from .harness import Maker, Options, Table, maker

_SMOOTHNESS = 3.0
_VELOCITIES = ("flow", "flow.1", "flow.2", "flow.3")

Residual = Callable[[Tensor, Tensor, Tensor], Tensor]


def minimise(now: Tensor, before: Tensor, residual: Residual = transport_residual, levels: int = 3) -> Tensor:
    """The v that minimises Eq. 4 for the channels given, by L-BFGS from coarse to fine."""
    velocity = torch.zeros(1, 2, 1, 1)
    for level in reversed(range(levels)):
        size = now.shape[-2] >> level, now.shape[-1] >> level
        velocity = _descend(resize(now, size), resize(before, size), resize(velocity * 2, size), residual)
    return velocity


def _descend(now: Tensor, before: Tensor, start: Tensor, residual: Residual) -> Tensor:
    velocity = start.contiguous().requires_grad_()
    search = torch.optim.LBFGS([velocity], max_iter=150, history_size=8, line_search_fn="strong_wolfe")

    def functional() -> Tensor:
        search.zero_grad()
        conjugacy = energy(residual(now, before, velocity)).mean() / roughness(now)
        value = (conjugacy + _SMOOTHNESS * roughness(velocity)) * velocity.numel()
        value.backward()
        return value

    search.step(functional)
    return velocity.detach()


def _planes(array: np.ndarray) -> Tensor:
    return torch.tensor(array).permute(2, 0, 1)[None].float()


def _array(field: Tensor) -> np.ndarray:
    return field[0].permute(1, 2, 0).numpy()


def solver_errors(make: Maker, seed: int) -> tuple[dict[str, float], dict[str, float]]:
    """End-point errors on one pair of the cut-out stream: at full size, and on the stride-4 grid."""
    agent, shots = make(), list(islice(streams.plain(seed), 20, 22))
    past, present = (agent.step(shot.frame, learn=False) for shot in shots)
    rgb = _planes(present["frame"]), _planes(past["frame"])
    grey = rgb[0].mean(1, keepdim=True), rgb[1].mean(1, keepdim=True)
    flows = {
        "Horn-Schunck, printed": _array(minimise(*grey, material_derivative, levels=1)),
        "Horn-Schunck, warped": _array(minimise(*grey, levels=4)),
        "Farnebäck": farneback(past["frame"], present["frame"]),
        "ours": present["flow"],
    }
    channels = {
        "brightness": (shrink(grey[0], 4), shrink(grey[1], 4)),
        "RGB": (shrink(rgb[0], 4), shrink(rgb[1], 4)),
        "group 1": (_planes(present["features.1"]), _planes(past["features.1"])),
    }
    coarse = {name: 4 * _array(minimise(*pair, levels=2)) for name, pair in channels.items()}
    truth = shots[1].flow
    return _errors(flows, truth), _errors(coarse, _array(shrink(_planes(truth), 4)))


def _errors(flows: dict[str, np.ndarray], truth: np.ndarray) -> dict[str, float]:
    return {name: end_point_error(flow, truth) for name, flow in flows.items()}


def pole(make: Maker, frames: int, figure: Path | None) -> None:
    agent, scene = make(), BarberPole()
    for shot in islice(scene, frames):
        previous, fields = shot.frame, agent.step(shot.frame)
    shot = next(scene)
    fields, size = agent.step(shot.frame), shot.frame.shape[1::-1]
    flows = {"the surface": shot.flow} | {name: cv2.resize(fields[name], size) for name in _VELOCITIES}
    flows["Farnebäck"] = farneback(previous, shot.frame)
    table = Table(f"The barber's pole, in pixels a frame. Its stripes alone suggest a climb of {scene.climb:.2f}")
    for name, flow in flows.items():
        right, down = flow[shot.masks > 0].mean(axis=0)
        table.add(name, {"to the right": right, "up": -down})
    if figure:
        panels = [_panel(shot.frame, flow, name) for name, flow in flows.items()]
        cv2.imwrite(str(figure), np.hstack(panels)[..., ::-1])


def _panel(frame: np.ndarray, flow: np.ndarray, title: str) -> np.ndarray:
    panel = cv2.addWeighted(frame, 0.4, colourise(CATALOGUE["flow"], flow), 0.6, 0)
    for y, x in np.mgrid[48:200:20, 136:190:24].reshape(2, -1).T.tolist():
        tip = np.rint((x, y) + 9 * flow[y, x]).astype(int).tolist()
        cv2.arrowedLine(panel, (x, y), tip, (0, 0, 0), 1, cv2.LINE_AA, tipLength=0.3)
    panel = np.pad(panel[:, 90:230], ((22, 0), (2, 2), (0, 0)), constant_values=255)
    cv2.putText(panel, title.replace("ä", "a"), (4, 15), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (0, 0, 0), 1, cv2.LINE_AA)
    return panel


def main() -> None:
    options = Options(__doc__)
    options.subset("--rows", ["solvers", "pole"])
    options.seeds(6)
    options.count("--frames", 300, "of learning from the pole")
    options.add_argument("--figure", type=Path, help="where to draw the pole's velocities")
    args = options.parse_args()
    make = maker(args.device)

    results = [solver_errors(make, seed) for seed in args.seeds if "solvers" in args.rows]
    for k, title in enumerate(("Solvers, end-point error", "Channels, end-point error at stride 4")):
        table = Table(title)
        for seed, result in zip(args.seeds, results, strict=False):
            table.add(f"seed {seed}", result[k])
        table.means()
    if "pole" in args.rows:
        pole(make, args.frames, args.figure)


if __name__ == "__main__":
    main()
