"""Learning over time: what to remember of each frame, what to replay, and the optimiser's step."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from .checkpoint import Arrays
from .engines import Engine
from .fields import Fields
from .glimpses import cut_glimpse, shows_motion, stack_glimpses, to_bytes
from .learning import LOSSES, Batch, Levels, judge
from .likenesses import Likenesses
from .memory import Memory
from .network import Networks
from .observer import Observation
from .optimiser import Optimiser
from .regions import MOVERS
from .rehearsal import plan_rehearsals
from .teacher import Teacher
from .tracker import Tracker
from .tuning import Tuning
from .views import UNNAMED, make_view, open_pair, open_views

_GLIMPSES = 3  # In each batch.
# Which levels of the flow learn in each step, and whether from real frames or else from a rehearsal.
ROTA: tuple[tuple[Levels, bool], ...] = (
    ("fine", False),
    ("coarse", False),
    ("fine", True),
    ("fine", False),
    ("fine", False),
    ("coarse", True),
)
YOUTH = 3000  # Until it is this mature, all levels learn in every step, and from two rehearsals.
_VIEW_EVERY = 3  # Steps.
_SMOOTHING = 0.03


class Learner:
    def __init__(self, networks: Networks, teacher: Teacher, engine: Engine, rng: np.random.Generator) -> None:
        self._networks, self._teacher, self._engine, self._rng = networks, teacher, engine, rng
        self.optimiser = Optimiser(networks.student, networks.published)
        self.glimpses = Memory("glimpse", recent=32, lasting=128, turnover=0.01, rng=rng)
        self.views = Memory("view", recent=24, lasting=128, turnover=0.03, rng=rng)
        self.tracker = Tracker(rng)
        self.names: dict[int, int] = {}  # Only a click names a track. Recognition would store its mistakes as lessons.
        self._offered: tuple[Observation, Fields] | None = None
        self._likenesses = Likenesses()
        self._tracks = np.zeros((2, MOVERS), np.int64)  # Of the batch that was drawn last.
        self.steps = self._solved = 0
        self._losses = networks.student.maturity.new_zeros(len(LOSSES))

    @property
    def ready(self) -> bool:
        return bool(self.glimpses and self.views)

    @cached_property
    def _first_maturity(self) -> float:
        return float(self._networks.student.maturity)

    def losses(self) -> dict[str, float]:
        """Each term, averaged over the last thirty steps or so."""
        covered = 1 - (1 - _SMOOTHING) ** max(self._solved, 1)
        return dict(zip(LOSSES, (self._losses / covered).tolist(), strict=True))

    def study(self, tuning: Tuning) -> None:
        """One optimiser step on the student, from memory. The published network waits for `commit`."""
        self.remember()
        self.solve(self.draw(tuning), tuning.learning_rate)

    def solve(self, batch: Batch, rate: float) -> None:
        losses, means, *parts = self._engine.call(torch.bfloat16, self.differentiate, batch)
        self._likenesses.note(self._tracks, means)
        sound = self.optimiser.step(rate) & losses.isfinite().all()
        self._losses = torch.where(sound, torch.lerp(self._losses, losses, _SMOOTHING), self._losses)
        self._solved += 1
        for state, value in zip(self._networks.student.meanings.buffers(), parts, strict=True):
            state.copy_(torch.where(sound, value, state))

    def differentiate(self, batch: Batch) -> tuple[Tensor, ...]:
        with torch.enable_grad():
            loss, verdict = judge(self._networks.student, batch)
        self.optimiser.differentiate(loss)
        losses = torch.stack([verdict.losses[name].detach() for name in LOSSES])
        return losses, verdict.means, *verdict.kinds

    def commit(self) -> None:
        self.optimiser.publish()
        for published, student in zip(*(network.meanings.buffers() for network in self._networks), strict=True):
            published.copy_(student)
        self.steps += 1
        if self.steps % 200 == 0:
            self._teacher.refresh("role")  # Replay keeps the labels by look current, but not these.

    def draw(self, tuning: Tuning) -> Batch:
        glimpses = [self.glimpses.draw(recent_share=0.5) for _ in range(_GLIMPSES)]
        levels, real = ROTA[self.steps % len(ROTA)]
        maturity, scenes = self._first_maturity + self._solved, 1
        if maturity < YOUTH:
            levels, scenes = "all", 2
        rehearsals = None if real else plan_rehearsals(glimpses[: scenes + 1], maturity, self._rng)
        weights = torch.tensor([tuning.lambda_a, tuning.lambda_e, tuning.lambda_r], dtype=torch.float32)
        looks = torch.from_numpy(self._teacher.looks())
        views = [self._draw_view() for _ in range(1 if real else 2)]
        windows = open_pair(views[0], self._rng) if real else open_views(views, self._rng)
        self._tracks = np.stack([views[0]["tracks"], views[-1]["tracks"]])
        likenesses = self._likenesses.recall(self._tracks)
        return Batch(stack_glimpses(glimpses), rehearsals, levels, windows, likenesses, looks, weights)

    def _draw_view(self) -> Arrays:
        teacher, choice = self._teacher, self._rng.random()
        if teacher.clicks and choice < (0.12 if teacher.sightings else 0.4):
            return teacher.draw_lesson()
        return (teacher.sightings if teacher.sightings and choice < 0.5 else self.views).draw(recent_share=0.2)

    def name_track(self, track: int, name: int) -> None:
        """A click also names its thing in remembered views, and for as long as it is followed."""
        self.names[track] = name
        self._teacher.sightings.discard(lambda view: bool((view["names"][view["tracks"] == track] != name).any()))
        taught = {id(view["pictures"]) for view in self._teacher.sightings}
        for view in self.views:
            if track in view["tracks"] and id(view["pictures"]) not in taught:
                self._add_sighting(view)

    def _add_sighting(self, view: Arrays) -> None:
        if any(names := [self.names.get(track, UNNAMED) for track in view["tracks"]]):
            self._teacher.sightings.add({**view, "names": np.array(names, view["names"].dtype)})

    def offer(self, observation: Observation, fields: Fields) -> None:
        """A frame to remember. That waits for the next step, where it can run beside perception."""
        self._offered = observation, fields

    def remember(self) -> None:
        if self._offered is None:
            return
        ((last, percept, paces), fields), self._offered = self._offered, None
        age = fields.summary["age"]
        if age == 3 and all(paces):
            glimpse = cut_glimpse(last.sight, percept.sight, paces, self._rng)
            self.glimpses.add(glimpse, worth_keeping=shows_motion(glimpse))
        elif not self.glimpses:
            self.glimpses.add(cut_glimpse(percept.sight, percept.sight, (0, 0), self._rng), worth_keeping=False)

        things = percept.things
        if self.views and not paces[1]:
            return
        moment, travel = fields.moment, things.travel[0].cpu().numpy()
        if age == 1:
            self.tracker.reset()
        moving = moment.movers()
        moment.followed = self.tracker.follow(moving, moment.colours(), travel)
        if not self.views or (self.steps % _VIEW_EVERY == 0 and moving):
            glances = np.stack([moment.glance, to_bytes(last.things.glance[0]) if age > 1 else moment.glance])
            history = things.history.amax(0).cpu().numpy()
            view = make_view(glances, travel=travel, history=history, **moment.followed._asdict())
            self.views.add(view, worth_keeping=bool(moving))
            self._add_sighting(view)
