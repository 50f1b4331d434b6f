"""Learning over time: what to remember of each frame, what to replay, and the optimiser's step."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from .checkpoint import Arrays
from .engines import Engine
from .fields import Fields
from .glimpses import cut_glimpse, shows_motion, stack_glimpses, to_bytes
from .learning import LOSSES, Batch, judge
from .memory import Memory
from .network import Networks
from .observer import Observation
from .optimiser import Optimiser
from .rehearsal import plan_rehearsal
from .teacher import Teacher
from .tracker import Tracker
from .tuning import Tuning
from .views import View, make_view, open_view

_GLIMPSES = 3  # In each batch.
REAL_EVERY = 3  # Steps. In the others the flow learns from a rehearsal.
_VIEW_EVERY = 3  # Steps.
_SMOOTHING = 0.03


class Learner:
    def __init__(self, networks: Networks, teacher: Teacher, engine: Engine, rng: np.random.Generator) -> None:
        self._networks, self._teacher, self._engine, self._rng = networks, teacher, engine, rng
        self.optimiser = Optimiser(networks.student, networks.published)
        self.glimpses = Memory("glimpse", recent=32, lasting=128, turnover=0.01, rng=rng)
        self.views = Memory("view", recent=24, lasting=96, turnover=0.03, rng=rng)
        self.tracker = Tracker(rng)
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
        self.solve(self.draw(tuning), tuning.learning_rate)

    def solve(self, batch: Batch, rate: float) -> None:
        losses, *parts = self._engine.call(torch.bfloat16, self.differentiate, batch)
        sound = self.optimiser.step(rate) & losses.isfinite().all()
        self._losses = torch.where(sound, torch.lerp(self._losses, losses, _SMOOTHING), self._losses)
        self._solved += 1
        for state, value in zip(self._networks.student.meanings.buffers(), parts, strict=True):
            state.copy_(torch.where(sound, value, state))

    def differentiate(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        with torch.enable_grad():
            loss, verdict = judge(self._networks.student, batch)
        self.optimiser.differentiate(loss)
        return (
            torch.stack([verdict.losses[name].detach() for name in LOSSES]),
            verdict.prototypes,
            verdict.usage,
        )

    def commit(self) -> None:
        self.optimiser.publish()
        for published, student in zip(*(network.meanings.buffers() for network in self._networks), strict=True):
            published.copy_(student)
        self.steps += 1
        if self.steps % 200 == 0:
            self._teacher.refresh("role")  # Replay keeps the labels by look current, but not these.

    def draw(self, tuning: Tuning) -> Batch:
        glimpses = [self.glimpses.draw(recent_share=0.5) for _ in range(_GLIMPSES)]
        real = self.steps % REAL_EVERY == REAL_EVERY - 1
        rehearsal = (
            None if real else plan_rehearsal(glimpses[0], glimpses[1], self._first_maturity + self._solved, self._rng)
        )
        weights = torch.tensor([tuning.lambda_a, tuning.lambda_e, tuning.lambda_r], dtype=torch.float32)
        looks = torch.from_numpy(self._teacher.looks())
        return Batch(stack_glimpses(glimpses), rehearsal, self._draw_view(), looks, weights)

    def _draw_view(self) -> View:
        teacher, choice = self._teacher, self._rng.random()
        if teacher.clicks and choice < (0.12 if teacher.sightings else 0.4):
            return open_view(teacher.draw_lesson(), self._rng, witnessed=False)
        memory = teacher.sightings if teacher.sightings and choice < 0.6 else self.views
        return open_view(memory.draw(recent_share=0.25), self._rng)

    def name_track(self, mask: np.ndarray, name: int) -> None:
        """A click on the latest frame also names its thing in remembered views, and for as long as it is followed."""
        track = self.tracker.name(mask, name)
        self._teacher.sightings.discard(lambda view: track in view["tracks"] and name not in view["names"])
        taught = {id(view["pictures"]) for view in self._teacher.sightings}
        for view in self.views:
            if track in view["tracks"] and id(view["pictures"]) not in taught:
                self._add_sighting(view)

    def _add_sighting(self, view: Arrays) -> None:
        if (names := self.tracker.names(view["tracks"])).any():
            self._teacher.sightings.add({**view, "names": names.astype(view["names"].dtype)})

    def remember(self, observation: Observation, fields: Fields) -> None:
        last, percept, paces = observation
        age = fields.summary["age"]
        if age == 3 and all(paces):
            glimpse = cut_glimpse(last.sight, percept.sight, paces, self._rng)
            self.glimpses.add(glimpse, worth_keeping=shows_motion(glimpse))
        elif not self.glimpses:
            self.glimpses.add(cut_glimpse(percept.sight, percept.sight, (0, 0), self._rng), worth_keeping=False)

        things = percept.things
        if self.views and not paces[1]:
            return
        movers, travel = fields.moment.movers(), things.travel[0].cpu().numpy()
        tracks = self.tracker.follow(movers > 0.5, travel)
        if not self.views or (self.steps % _VIEW_EVERY == 0 and movers.any()):
            glances = to_bytes(torch.cat([things.glance, last.things.glance if age > 1 else things.glance]))
            view = make_view(glances, movers, tracks=tracks, travel=travel, history=things.history[0].cpu().numpy())
            self.views.add(view, worth_keeping=bool(movers.any()))
            self._add_sighting(view)
