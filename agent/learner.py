"""Learning over time: each step's batch, and the optimiser's step on it."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor

from .engines import Engine, once
from .experience import Experience
from .glimpses import Glimpses, stack_glimpses
from .learning import LOSSES, Batch, Showing, judge
from .likenesses import Likenesses
from .network import Networks
from .optimiser import Optimiser, Stride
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

    def studies(self, tuning: Tuning) -> list[Callable[[], None]]:
        """Two tasks that may overlap: one optimiser step on the student, and remembering the last frame.

        The published network waits for `commit`.
        """
        batch = once(partial(self.draw, tuning))

        def remember() -> None:
            batch()  # Is drawn from memory as it was, whichever task runs first.
            self.experience.catch_up()

        return [lambda: self.solve(batch()), remember]

    def solve(self, batch: Batch) -> None:
        baton, means = self._engine.call(self._learn, batch)
        self._leg = None if FINE in batch.levels else (baton, (batch.levels[-1] + 1,))
        self._solved += 1
        for found in means:
            self._likenesses.note(self._tracks, found)

    def _learn(self, engine: Engine, batch: Batch) -> tuple[Baton, list[Tensor]]:
        """It changes only tensors, and those in place, so that it can be replayed."""
        with torch.enable_grad():
            loss, (losses, findings, baton) = judge(engine, self._networks.student, batch)
        self.optimiser.differentiate(loss)
        sound = self.optimiser.step(batch.stride) & losses.isfinite().all()
        changes = [(self._losses, torch.lerp(self._losses, losses, _SMOOTHING))]
        for kinds, _ in findings:
            changes += zip(self._networks.student.meanings.buffers(), kinds, strict=True)
        for state, value in changes:
            torch.where(sound, value, state, out=state)
        return baton, [means for _, means in findings]

    def commit(self) -> None:
        self._engine.join()
        self._engine.call(self._publish)
        self.steps += 1
        if self.steps % 200 == 0:
            self._teacher.refresh("role")  # Replay keeps the labels by look current, but not these.

    def _publish(self, _: Engine) -> tuple[()]:
        self.optimiser.publish()
        for published, student in zip(*(network.meanings.buffers() for network in self._networks), strict=True):
            published.copy_(student)
        return ()

    def draw(self, tuning: Tuning) -> Batch:
        """Things usually learn in every second step, beside the flow's two cheapest levels."""
        start, levels = self._leg or self._new_scene()
        # `features` meet A and E when the flow does.
        real = isinstance(start.scene, Real) if isinstance(start, Baton) else isinstance(start, Glimpses)
        young, attentive = levels == LEVELS, self.steps < self._attentive_until
        showings = (self._show(paired=real and FINE in levels),) if attentive or levels[-1] in (COARSE, FINE) else ()
        glimpses = stack_glimpses([self.experience.draw_glimpse() for _ in range(1 if showings else _GLIMPSES)])
        alertness = min(0.01 + 5 * self.experience.activity, 1)
        numbers = (tuning.lambda_a, tuning.lambda_e, tuning.lambda_r), tuning.learning_rate, alertness
        weights, *lengths = (torch.from_numpy(np.array(x, np.float32)) for x in numbers)
        # A step with no showing has the more time for the update that the last one's calls for.
        stride = Stride._make([*lengths, young, young or attentive or not showings])
        return Batch(glimpses, start, levels, showings, weights, stride)

    def _show(self, *, paired: bool) -> Showing:
        views = [self.experience.draw_view() for _ in range(1 if paired else 2)]
        windows = open_pair(views[0], self._rng) if paired else open_views(views, self._rng)
        self._tracks = np.stack([views[0]["tracks"], views[-1]["tracks"]])
        looks = self._teacher.looks()
        looks = np.pad(looks, (0, -len(looks) % 4))  # So that few new labels have the step recorded again.
        return Showing(windows, self._likenesses.recall(self._tracks), torch.from_numpy(looks))

    def _new_scene(self) -> tuple[Rehearsal | Glimpses, tuple[int, ...]]:
        self._scenes += 1
        maturity, glimpse = self._first_maturity + self._solved, self.experience.draw_glimpse()
        levels, side = (LEVELS, YOUNG_CANVAS) if maturity < _YOUTH else (LEVELS[:1], CANVAS)
        if self._scenes % REAL_EVERY == REAL_EVERY - 1:
            return stack_glimpses([glimpse]), levels
        return plan_rehearsal(glimpse, self.experience.draw_glimpse(), maturity, side, self._rng), levels
