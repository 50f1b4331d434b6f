"""The affordance fields on scripted table-top scenes, beside four controls.

swapped    A ladybird pushes limes and only passes buttons, or the reverse. The pushed kind's lead in
           `affordance`, on one still picture of both. The traces are given each thing's lifetime mean
twins      AUROC for telling a struck lime from one that moved alike, ten frames after both stopped, from the
           largest channel of `interaction`. `features` gets a linear read-out fitted to the other trials
direction  A lime (part i) and a button (part j) strike each other in turn. ψ_ij is read on the lime and ψ_ji
           on the button. They swap if the struck thing's is the larger both times, and i ≠ j
roles      F1 on pushed buttons of "pushable", taught by three clicks on a pushed lime, whose own pixels are
           not scored. A control marks the pixels whose values are like those under the clicks

The agent of the first swapped world also takes the twins and direction trials, without learning from them,
under Eq. 16 and under Eq. 15. That choice touches `interaction` alone.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from ownflow.agent import Tuning
from ownflow.agent.catalogue import PARTS
from ownflow.agent.scenes import Shot, looks
from ownflow.agent.tuning import Transport

from . import encounters
from .controls import Traces, at_pixels, control_maps, strength
from .harness import Maker, Options, Table, maker
from .scores import auroc, confusion, f1
from .teaching import innermost

if TYPE_CHECKING:
    from ownflow.agent import Agent

KINDS = (looks.lime, looks.button)
Figures = dict[str, dict[str, float]]  # By row, then by method.


def watch(agent: Agent, shots: Iterable[Shot], learn: bool) -> tuple[Shot, Mapping[str, np.ndarray], Traces]:
    """Plays shots after a cut. Returns the last shot, its fields and the traces."""
    agent.cut()
    traces = Traces()
    for shot in shots:
        fields = agent.step(shot.frame, learn=learn)
        traces.update(shot)
    return shot, fields, traces


def raise_in_world(agent: Agent, pushed: int, seed: int, frames: int) -> dict[str, float]:
    """Learns in the world where KINDS[pushed] is pushed, and returns that kind's lead by each method."""
    shots = encounters.world(KINDS, [pushed == 0, pushed == 1], seed)
    *_, traces = watch(agent, islice(shots, frames), learn=True)
    shot, fields, _ = watch(agent, [encounters.portrait(KINDS, seed)], learn=False)
    lifetime = {name: values[1:] for name, values in traces.means().items()}  # No ladybird: ids shift by one.
    maps = {"ours": at_pixels(fields["affordance"], shot)} | control_maps(shot, fields["parts"], lifetime)
    touched, other = shot.masks == 1 + pushed, shot.masks == 2 - pushed
    return {name: strength(picture, touched) - strength(picture, other) for name, picture in maps.items()}


def held_out_auroc(struck: np.ndarray, other: np.ndarray) -> float:
    """Scores each trial's two vectors along the mean difference of the other trials."""
    gaps = struck - other
    axes, middle = gaps.sum(axis=0) - gaps, (struck + other).mean(axis=0) / 2
    return auroc(*(((vectors - middle) * axes).sum(axis=1) for vectors in (struck, other)))


def twins(agent: Agent, seed: int, trials: int, pan: complex) -> dict[str, float]:
    rng, scores, descriptors = np.random.default_rng(seed), defaultdict(list), []
    for _ in range(trials):
        shots = encounters.play([looks.ladybird, looks.lime] * 2, [encounters.twins(rng)], seed, pan)
        shot, fields, traces = watch(agent, shots, learn=False)
        pair = shot.masks == 2, shot.masks == 4
        maps = {"ours": at_pixels(fields["interaction"], shot)} | control_maps(shot, fields["parts"], traces.now)
        for name, picture in maps.items():
            scores[name].append([strength(picture, twin) for twin in pair])
        descriptors.append([at_pixels(fields["features"], shot)[twin].mean(axis=0) for twin in pair])
    figures = {name: auroc(*np.transpose(values)) for name, values in scores.items()}
    return figures | {"features": held_out_auroc(*np.swapaxes(descriptors, 0, 1))}


def direction(agent: Agent, seed: int, trials: int) -> Figures:
    rng, readings, distinct = np.random.default_rng(seed), defaultdict(list), []
    for take in (encounters.strike(rng) for _ in range(trials)):
        for cast in (KINDS, KINDS[::-1]):
            shot, fields, traces = watch(agent, encounters.play(cast, [take], seed), learn=False)
            striker, struck = shot.masks == 1, shot.masks == 2
            j, i = (at_pixels(fields["parts"], shot)[thing].mean(axis=0).argmax() for thing in (striker, struck))
            psi = at_pixels(fields["interaction"][..., [i * PARTS + j, j * PARTS + i]], shot)
            distinct.append(i != j)
            readings["ours"].append([psi[struck, 0].mean(), psi[striker, 1].mean()])
            for name, picture in control_maps(shot, fields["parts"], traces.now).items():
                readings[name].append([strength(picture, struck), strength(picture, striker)])
    figures: Figures = defaultdict(dict)
    for name, values in readings.items():
        on_struck, on_striker = np.transpose(values)
        leads = (on_struck > on_striker) & (np.array(distinct) if name == "ours" else True)
        figures["share swapped"][name] = float(leads.reshape(trials, 2).all(axis=1).mean())
        figures["on the struck"][name] = float(on_struck.mean())
        figures["on the striker"][name] = float(on_striker.mean())
    return figures


def roles(agent: Agent, seed: int, frames: int) -> dict[str, float]:
    """Limes (id 2) and buttons (3) are pushed, and biscuits are not. Scores a further sixth of `frames`."""
    shots = encounters.world([*KINDS, looks.biscuit], [True, True, False], seed)
    *_, traces = watch(agent, islice(shots, frames), learn=True)
    pupils = {"by role": agent, "by look": type(agent).restore(agent.checkpoint(), str(agent.device))}
    lesson = max(frames // 36, 1)
    clicked: dict[str, list[np.ndarray]] = defaultdict(list)
    counts: dict[str, np.ndarray] = defaultdict(lambda: np.zeros((2, 2), int))
    for pupil in pupils.values():
        pupil.cut()
    for index, shot in enumerate(islice(shots, 3 * lesson + frames // 6), 1):
        results = {name: pupil.step(shot.frame, learn=False) for name, pupil in pupils.items()}
        traces.update(shot)
        maps = control_maps(shot, results["by role"]["parts"], traces.now)
        if index > 3 * lesson:
            marks = {name: fields["labels"] > 0 for name, fields in results.items()}
            marks |= {name: _alike(maps[name], np.mean(values, axis=0)) for name, values in clicked.items()}
            scored = shot.masks != 2
            for name, marked in marks.items():
                counts[name] += confusion(shot.masks[scored] == 3, marked[scored], 2)
        elif index % lesson == 0:
            x, y = innermost(shot.masks == 2)
            pupils["by role"].teach("pushable", x, y, by="role")
            pupils["by look"].teach("pushable", x, y, by="look")
            for name, picture in maps.items():
                clicked[name].append(picture[y, x])
    return {name: float(f1(matrix)[1]) for name, matrix in counts.items()}


def _alike(picture: np.ndarray, example: np.ndarray) -> np.ndarray:
    return np.linalg.norm(picture - example, axis=-1) <= 0.5 * np.linalg.norm(example)


def report(make: Maker, laws: list[Transport], rows: list[str], seeds: list[int], frames: int, trials: int) -> None:
    """One table for each test. The agents of the first world are kept for the tests that share them."""
    agents = {seed: make(seed=seed) for seed in seeds if rows != ["roles"]}
    table = Table("Swapped worlds, the pushed kind's lead")
    for seed, agent in agents.items():
        table.add(f"seed {seed}", raise_in_world(agent, 0, seed, frames), "limes pushed")
        if "swapped" in rows:
            table.add(f"seed {seed}", raise_in_world(make(seed=seed), 1, seed, frames), "buttons pushed")
    table.means()

    for law in laws:
        for agent in agents.values():
            agent.tuning = Tuning(transport=law)
        table = Table(f"Twins, AUROC, {law}")
        for seed in seeds if "twins" in rows else ():
            for camera, pan in (("fixed camera", 0j), ("panning", encounters.PAN)):
                table.add(f"seed {seed}", twins(agents[seed], seed, trials, pan), camera)
        table.means()

        table = Table(f"Direction, {law}")
        for seed in seeds if "direction" in rows else ():
            for row, figures in direction(agents[seed], seed, trials // 2).items():
                table.add(f"seed {seed}", figures, row)
        table.means()

    table = Table("Roles, F1")
    for seed in seeds if "roles" in rows else ():
        table.add(f"seed {seed}", roles(make(seed=seed), seed, frames))
    table.means()


def main() -> None:
    options = Options(__doc__)
    options.subset("--rows", ["swapped", "twins", "direction", "roles"])
    options.subset("--transports", ["eq16", "eq15"])
    options.seeds(5)
    options.count("--frames", 1800, "of learning in each world")
    options.count("--trials", 16, "of twins, and of strikes, for each seed", least=2)
    args = options.parse_args()
    report(maker(args.device), args.transports, args.rows, args.seeds, args.frames, args.trials)


if __name__ == "__main__":
    main()
