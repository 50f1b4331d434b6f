"""What is remembered of each frame, and which memories a step replays."""

from functools import partial

import numpy as np

from ..checkpoint import Arrays
from ..frames import Region
from ..inference.moment import Moment
from ..inference.observer import Observation
from ..replay.buffer import ReplayBuffer
from ..replay.crops import make_crop, shows_motion
from ..replay.scrubbing import scrubbed
from ..replay.views import make_view
from ..teaching.teacher import Teacher
from ..tracking.tracker import Tracker
from .schedule import CLICKED, CLICKED_AT_FIRST, LABELLED, RECENT_CROPS, RECENT_VIEWS, VIEW_EVERY

_LONGEST_INTERVAL = 1.3  # Usual steps. A frame from further ahead would teach the one-step forecast to blur.
_ACTIVITY_SPAN = 50  # Crops.


class Experience:
    def __init__(self, teacher: Teacher, rng: np.random.Generator) -> None:
        self._teacher, self._rng = teacher, rng
        self.crops = ReplayBuffer("glimpse", recent=32, lasting=128, turnover=0.01, rng=rng)
        self.views = ReplayBuffer("view", recent=24, lasting=128, turnover=0.03, rng=rng)
        self.tracker = Tracker(rng)
        self._names: dict[int, int] = {}  # Only a click names a track. Recognition would store its mistakes as samples.
        self._offered: tuple[Observation, Moment] | None = None
        self._frames = self._noted = 0
        self._stand_in = False  # Whether the only crop is of one frame, from which the predictor learns nothing.
        self.activity = 1.0  # The share of recent crops that showed motion.

    def __bool__(self) -> bool:
        return bool(self.crops and self.views)

    def offer(self, observation: Observation, moment: Moment) -> None:
        """A frame to remember. That waits for the next step, where it can run beside inference."""
        self._offered = observation, moment

    def catch_up(self) -> None:
        if self._offered is not None:
            (observation, moment), self._offered = self._offered, None
            self._remember_crop(observation)
            if not observation.intervals[1]:
                self._note_activity(False)
            if observation.intervals[1] or not self.views:
                self._remember_view(observation, moment)

    def _note_activity(self, moving: bool) -> None:
        self._noted += 1
        self.activity += (1 / min(self._noted, _ACTIVITY_SPAN)) * (moving - self.activity)

    def _remember_crop(self, observation: Observation) -> None:
        digest, intervals = observation.digest, observation.intervals
        if digest.summary["age"] == 3 and all(intervals) and intervals[1] < _LONGEST_INTERVAL:
            crop = make_crop(*digest.crop, intervals)
            moving = shows_motion(crop)
            if self._stand_in:
                self.crops.discard(lambda other: not other["pace"].all())
            self.crops.add(crop, worth_keeping=moving)
            self._stand_in = False
            self._note_activity(moving)
        elif not self.crops:
            self.crops.add(make_crop(*digest.crop, (0, 0)), worth_keeping=False)
            self._stand_in = True

    def _remember_view(self, observation: Observation, moment: Moment) -> None:
        follows = observation.digest.summary["age"] > 1
        if not follows:
            self.tracker.reset()
        movers, travel = moment.movers(), moment.maps.travel
        moment.followed = self.tracker.follow(movers, moment.colours(), travel)
        self._frames += 1
        if not self.views or (movers and self._frames % VIEW_EVERY == 0):
            pictures = np.stack([moment.thumbnail, observation.earlier.thumbnail if follows else moment.thumbnail])
            view = make_view(
                pictures, travel=travel, history=moment.maps.history, size=moment.size, **moment.followed._asdict()
            )
            self.views.add(view, worth_keeping=bool(movers))
            self._add_labelled_view(view)

    def name_track(self, track: int, name: int) -> None:
        """A click also names its thing in remembered views, and for as long as it is followed."""
        self._names[track] = name
        labelled_views = self._teacher.labelled_views
        showing = {id(view["pictures"]): view for view in (*self.views, *labelled_views) if track in view["tracks"]}
        labelled_views.discard(lambda view: track in view["tracks"])
        for view in showing.values():
            self._add_labelled_view(view)

    def scrub(self, regions: list[Region]) -> None:
        """Crops do not say where they were cut, so they all go. Each later frame brings a new one."""
        self.catch_up()
        self.crops.discard(lambda _: True)
        self.views.rewrite(partial(scrubbed, regions=regions))

    def forget_names(self) -> None:
        self._names.clear()

    def _add_labelled_view(self, view: Arrays) -> None:
        pairs = zip(view["tracks"], view["names"], strict=True)
        names = np.array([self._names.get(track, name) for track, name in pairs], view["names"].dtype)
        if names.any():
            # A thing that rests for hours must not crowd out its other poses.
            worthy = bool(names[view["moving"]].any()) or not self._teacher.labelled_views.full
            self._teacher.labelled_views.add({**view, "names": names}, worth_keeping=worthy)

    def draw_crop(self) -> Arrays:
        return self.crops.draw(RECENT_CROPS)

    def draw_view(self) -> Arrays:
        teacher, choice = self._teacher, self._rng.random()
        if teacher.clicks and choice < (CLICKED if teacher.labelled_views else CLICKED_AT_FIRST):
            return teacher.draw_sample()
        labelled = teacher.labelled_views and choice < LABELLED
        return (teacher.labelled_views if labelled else self.views).draw(RECENT_VIEWS)
