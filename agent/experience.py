"""What is remembered of each frame, and which memories a step replays."""

import numpy as np

from .checkpoint import Arrays
from .fields import Fields
from .glimpses import make_glimpse, shows_motion
from .memory import Memory
from .observer import Observation
from .teacher import Teacher
from .tracker import Tracker
from .views import make_view

_VIEW_EVERY = 3  # Frames.
_LONGEST_PACE = 1.3  # Usual steps. A frame from further ahead would teach the one-step forecast to blur.


class Experience:
    def __init__(self, teacher: Teacher, rng: np.random.Generator) -> None:
        self._teacher, self._rng = teacher, rng
        self.glimpses = Memory("glimpse", recent=32, lasting=128, turnover=0.01, rng=rng)
        self.views = Memory("view", recent=24, lasting=128, turnover=0.03, rng=rng)
        self.tracker = Tracker(rng)
        self._names: dict[int, int] = {}  # Only a click names a track. Recognition would store its mistakes as lessons.
        self._offered: tuple[Observation, Fields] | None = None
        self._frames = self._noted = 0
        self._stand_in = False  # Whether the only glimpse is of one frame, from which the predictor learns nothing.
        self.activity = 1.0  # The share of the last fifty glimpses or so that showed motion.

    def __bool__(self) -> bool:
        return bool(self.glimpses and self.views)

    def offer(self, observation: Observation, fields: Fields) -> None:
        """A frame to remember. That waits for the next step, where it can run beside perception."""
        self._offered = observation, fields

    def catch_up(self) -> None:
        if self._offered is not None:
            (observation, fields), self._offered = self._offered, None
            self._remember_glimpse(observation)
            if not observation.paces[1]:
                self._note_activity(False)
            if observation.paces[1] or not self.views:
                self._remember_view(observation, fields)

    def _note_activity(self, moving: bool) -> None:
        self._noted += 1
        self.activity += max(0.02, 1 / self._noted) * (moving - self.activity)

    def _remember_glimpse(self, observation: Observation) -> None:
        notes, paces = observation.notes, observation.paces
        if notes.summary["age"] == 3 and all(paces) and paces[1] < _LONGEST_PACE:
            glimpse = make_glimpse(*notes.crop, paces)
            moving = shows_motion(glimpse)
            if self._stand_in:
                self.glimpses.discard(lambda other: not other["pace"].all())
            self.glimpses.add(glimpse, worth_keeping=moving)
            self._stand_in = False
            self._note_activity(moving)
        elif not self.glimpses:
            self.glimpses.add(make_glimpse(*notes.crop, (0, 0)), worth_keeping=False)
            self._stand_in = True

    def _remember_view(self, observation: Observation, fields: Fields) -> None:
        moment, follows = fields.moment, fields.summary["age"] > 1
        if not follows:
            self.tracker.reset()
        movers, travel = moment.movers(), moment.maps.travel
        moment.followed = self.tracker.follow(movers, moment.colours(), travel)
        self._frames += 1
        if not self.views or (movers and self._frames % _VIEW_EVERY == 0):
            pictures = np.stack([moment.glance, observation.earlier.glance if follows else moment.glance])
            view = make_view(pictures, travel=travel, history=moment.maps.history, **moment.followed._asdict())
            self.views.add(view, worth_keeping=bool(movers))
            self._add_sighting(view)

    def name_track(self, track: int, name: int) -> None:
        """A click also names its thing in remembered views, and for as long as it is followed."""
        self._names[track] = name
        sightings = self._teacher.sightings
        showing = {id(view["pictures"]): view for view in (*self.views, *sightings) if track in view["tracks"]}
        sightings.discard(lambda view: track in view["tracks"])
        for view in showing.values():
            self._add_sighting(view)

    def forget_names(self) -> None:
        self._names.clear()

    def _add_sighting(self, view: Arrays) -> None:
        pairs = zip(view["tracks"], view["names"], strict=True)
        names = np.array([self._names.get(track, name) for track, name in pairs], view["names"].dtype)
        if names.any():
            # A thing that rests for hours must not crowd out its other poses.
            worthy = bool(names[view["moving"]].any()) or not self._teacher.sightings.full
            self._teacher.sightings.add({**view, "names": names}, worth_keeping=worthy)

    def draw_glimpse(self) -> Arrays:
        return self.glimpses.draw(recent_share=0.6)

    def draw_view(self) -> Arrays:
        teacher, choice = self._teacher, self._rng.random()
        if teacher.clicks and choice < (0.12 if teacher.sightings else 0.4):
            return teacher.draw_lesson()
        return (teacher.sightings if teacher.sightings and choice < 0.5 else self.views).draw(recent_share=0.2)
