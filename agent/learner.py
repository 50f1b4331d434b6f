"""Learning over time: each step's batch, and the optimiser's step on it."""

from functools import cached_property

import numpy as np
import torch

from .engines import Engine
from .experience import Experience
from .glimpses import Glimpses, stack_glimpses
from .learning import LOSSES, Batch, Showing, Verdict, judge
from .likenesses import Likenesses
from .network import Networks
from .optimiser import Optimiser
from .regions import MOVERS
from .rehearsal import CANVAS, YOUNG_CANVAS, Rehearsal, plan_rehearsal
from .relay import COARSE, FINE, LEVELS, Baton, Real
from .teacher import Teacher
from .tuning import Tuning
from .views import open_pair, open_views

_GLIMPSES = 2  # For R. A step in which things learn too takes only one, since steps should cost alike.
REAL_EVERY = 4  # Of this many scenes that the flow learns from, one is real and the others are rehearsals.
_YOUTH = 3000  # Until it is this mature, all the flow's levels learn in every step.
_ATTENTION = 100  # For this many steps after a click, things learn in every step.
_SMOOTHING = 0.03


class Learner:
    def __init__(self, networks: Networks, teacher: Teacher, engine: Engine, rng: np.random.Generator) -> None:
        self._networks, self._teacher, self._engine, self._rng = networks, teacher, engine, rng
        self.optimiser = Optimiser(networks.student, networks.published)
        self.experience = Experience(teacher, rng)
        self._likenesses = Likenesses()
        self._tracks = np.zeros((2, MOVERS), np.int64)  # Of the batch that was drawn last.
        self._leg: tuple[Baton, tuple[int, ...]] | None = None  # The flow's next, if a scene is under way.
        self.steps = self._solved = self._scenes = self._attentive_until = 0
        self._losses = networks.student.maturity.new_zeros(len(LOSSES))

    @cached_property
    def _first_maturity(self) -> float:
        return float(self._networks.student.maturity)

    def losses(self) -> dict[str, float]:
        """Each term, averaged over the last thirty steps or so."""
        covered = 1 - (1 - _SMOOTHING) ** max(self._solved, 1)
        return dict(zip(LOSSES, (self._losses / covered).tolist(), strict=True))

    def attend(self) -> None:
        """Spends more on things for a while, since the user is waiting for a label."""
        self._attentive_until = self.steps + _ATTENTION

    def study(self, tuning: Tuning) -> None:
        """One optimiser step on the student, from memory. The published network waits for `commit`."""
        self.experience.catch_up()
        self.solve(self.draw(tuning), tuning.learning_rate)

    def solve(self, batch: Batch, rate: float) -> None:
        losses, findings, baton = self._engine.call(torch.bfloat16, self.differentiate, batch)
        self._leg = None if FINE in batch.levels else (baton, (batch.levels[-1] + 1,))
        alertness = min(0.01 + 5 * self.experience.activity, 1)  # A long stillness would wear the flow's skill away.
        young = batch.levels == LEVELS
        # Where the next step has no showing, it has the more time for the update that this one's calls for.
        things = young or self.steps < self._attentive_until or not findings
        sound = self.optimiser.step(rate, alertness, young=young, things=things)
        sound &= losses.isfinite().all()
        self._losses = torch.where(sound, torch.lerp(self._losses, losses, _SMOOTHING), self._losses)
        self._solved += 1
        for kinds, means in findings:
            self._likenesses.note(self._tracks, means)
            for state, value in zip(self._networks.student.meanings.buffers(), kinds, strict=True):
                state.copy_(torch.where(sound, value, state))

    def differentiate(self, batch: Batch) -> Verdict:
        with torch.enable_grad():
            loss, verdict = self._engine.forward(judge, self._networks.student, batch)
        self.optimiser.differentiate(loss)
        return verdict

    def commit(self) -> None:
        self.optimiser.publish()
        for published, student in zip(*(network.meanings.buffers() for network in self._networks), strict=True):
            published.copy_(student)
        self.steps += 1
        if self.steps % 200 == 0:
            self._teacher.refresh("role")  # Replay keeps the labels by look current, but not these.

    def draw(self, tuning: Tuning) -> Batch:
        """Things usually learn in every second step, beside the flow's two cheapest levels."""
        start, levels = self._leg or self._new_scene()
        # `features` meet A and E when the flow does.
        real = isinstance(start.scene, Real) if isinstance(start, Baton) else isinstance(start, Glimpses)
        due = levels[-1] in (COARSE, FINE) or self.steps < self._attentive_until
        showings = (self._show(paired=real and FINE in levels),) if due else ()
        glimpses = stack_glimpses([self.experience.draw_glimpse() for _ in range(1 if showings else _GLIMPSES)])
        weights = torch.tensor([tuning.lambda_a, tuning.lambda_e, tuning.lambda_r], dtype=torch.float32)
        return Batch(glimpses, start, levels, showings, weights)

    def _show(self, *, paired: bool) -> Showing:
        views = [self.experience.draw_view() for _ in range(1 if paired else 2)]
        windows = open_pair(views[0], self._rng) if paired else open_views(views, self._rng)
        self._tracks = np.stack([views[0]["tracks"], views[-1]["tracks"]])
        return Showing(windows, self._likenesses.recall(self._tracks), torch.from_numpy(self._teacher.looks()))

    def _new_scene(self) -> tuple[Rehearsal | Glimpses, tuple[int, ...]]:
        self._scenes += 1
        maturity, glimpse = self._first_maturity + self._solved, self.experience.draw_glimpse()
        levels, side = (LEVELS, YOUNG_CANVAS) if maturity < _YOUTH else (LEVELS[:1], CANVAS)
        if self._scenes % REAL_EVERY == REAL_EVERY - 1:
            return stack_glimpses([glimpse]), levels
        return plan_rehearsal(glimpse, self.experience.draw_glimpse(), maturity, side, self._rng), levels
