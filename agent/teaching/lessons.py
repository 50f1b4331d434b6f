"""From the user's acts to what is followed and named, frame after frame."""

from collections.abc import Iterable
from concurrent.futures import Future
from functools import partial
from typing import NamedTuple

import numpy as np

from ..checkpoint import Arrays
from ..frames import Region, newly_ignored, region_slices
from ..inference.moment import Moment, Trail
from ..inference.witness import Frame
from ..replay.buffer import new_id
from ..replay.scrubbing import scrubbed
from ..replay.views import BACKGROUND, NO_TRACK, unpacked
from ..tracking.boxes import grown, reframed, whole
from ..tracking.tracks import Tracker, Tracking
from .asking import Asker
from .clicks import By, Click, Prompt, make_sample
from .follower import Outline
from .following import Following
from .naming import Naming, Reading, regions
from .prompting import model_outline, overlap, rough_outline
from .teacher import Teacher

_SAME_THING = 0.35  # The overlap from which a click is on a thing that already has an id.
_CORRECTIONS = 8  # The latest corrections are carried along, which covers the time that the read-out takes to agree.


class Named(NamedTuple):
    """One frame's things, which later steps leave as they are."""

    tracking: Tracking
    reading: Reading
    names: dict[int, int]  # Each named track's label.
    clicked: dict[int, int]  # Those that a click named, and whose outline is in no doubt.
    resting: list[int]  # Tracks that are known by their look alone.
    labels: list[str | None]


class Lessons:
    def __init__(self, teacher: Teacher, tracker: Tracker, asker: Asker, *, live: bool) -> None:
        self._teacher, self._tracker, self._asker, self._trail = teacher, tracker, asker, Trail()
        self._following, self._naming = Following(teacher.eyes, asker, self._trail, live=live), Naming(tracker)
        self._corrections: dict[Click, Outline] = {}
        self._awaited: dict[Click, tuple[Moment, Future[np.ndarray | None]]] = {}
        self._frame: Frame | None = None
        self._held: set[int] = set()
        self.ignored: tuple[Region, ...] = ()
        self.revision = self._named_revision = 0

    @property
    def pending(self) -> int:
        return len(self._awaited)

    @property
    def lost(self) -> list[str]:
        lost = [t.click for t in self._following.things.values() if t.lost is not None and t.click.by == "instance"]
        return list(dict.fromkeys(click.label for click in lost))

    def outline(self, moment: Moment, prompt: Prompt, *, quick: bool) -> np.ndarray:
        mask = None if quick else self._asker.run(partial(model_outline, moment=moment, prompt=prompt))
        return self._trimmed(rough_outline(moment, prompt) if mask is None else mask, moment, prompt.x, prompt.y)

    def _trimmed(self, mask: np.ndarray, moment: Moment, x: float, y: float) -> np.ndarray:
        """Without ignored regions, and without other clicked things that it has taken in nearly whole."""
        instances = moment.instances()
        for id in set(self._following.things) - {instances[int(y), int(x)]}:
            if 0 < np.count_nonzero(other := instances == id) < 1.5 * np.count_nonzero(other & mask) < mask.sum():
                mask &= ~grown(other, 1)
        mask[int(y), int(x)] = True
        for region in region_slices(self.ignored, *mask.shape):
            mask[region] = False
        return mask

    def teach(self, name: str, by: By, moment: Moment, prompt: Prompt, *, wait: bool) -> Click:
        index = self._teacher.place_for(name)
        later = bool(index) and not wait and self._asker.usable
        mask = self.outline(moment, prompt, quick=later or not index)
        thing = self._id_for(name, by, moment, mask) if index else NO_TRACK
        sample = self._sample(moment, mask, index, thing)
        click = Click(name, prompt.x, prompt.y, by, moment.padded[::-1], thing, sample, new_id("lesson"))
        self._teacher.add(click)
        self._show(click, moment, mask)
        if later:
            job = partial(model_outline, moment=moment, prompt=prompt)
            self._awaited[click] = moment, self._asker.start(job, wait=False)
        return click

    def _id_for(self, name: str, by: By, moment: Moment, mask: np.ndarray) -> int:
        instances, things = moment.instances(), self._following.things
        # Under another name it is another thing, or a follower that had strayed would pass all its past to that name.
        others = {NO_TRACK, *(click.thing for click in self._teacher.clicks if click.label != name)}
        fits = {id: overlap(instances == id, mask) for id in np.unique(instances[mask]).tolist() if id not in others}
        same = max((id for id, fit in fits.items() if fit > _SAME_THING), key=fits.__getitem__, default=None)
        missed = [id for id, t in things.items() if t.lost is not None and (t.click.label, t.click.by) == (name, by)]
        return missed[0] if missed and by == "instance" else same or self._tracker.new_id()

    def _sample(self, moment: Moment, mask: np.ndarray, index: int, thing: int) -> Arrays:
        eyes = self._teacher.eyes
        general = eyes.general(moment.frame)
        features = eyes.own_features(moment.thumbnail) if general is None else unpacked(general)
        sample = make_sample(moment, mask, index or BACKGROUND, thing, features)
        if hidden := newly_ignored(self.ignored, moment.ignored):
            return scrubbed(sample, hidden)
        return sample if general is None else {**sample, "general": general}

    def _show(self, click: Click, moment: Moment, mask: np.ndarray) -> None:
        now, there = self._frame and self._frame.moment, self._trail.carry(mask, moment)
        if click.thing:
            self._following.start(click, moment.frame, mask, now or None, there)
        if now and there is not None and there.any():
            self._corrections = {
                c: old for c, old in self._corrections.items() if not (old.mask & there).any() or not click.thing
            }
            if not click.thing:
                self._corrections = dict(
                    [*self._corrections.items(), (click, Outline(now.frame, there))][-_CORRECTIONS:]
                )
            for thing in self._following.seen():
                if thing.click is not click and (thing.follower.mask & there).any():
                    rest = thing.follower.mask & ~there
                    if np.count_nonzero(rest) > 0.2 * np.count_nonzero(thing.follower.mask):
                        self._following.start(thing.click, now.frame, rest, now, rest)
                    else:
                        thing.give_up()
        self.changed()

    def changed(self) -> None:
        """The teacher's clicks have."""
        clicks = self._teacher.clicks
        self._following.keep_to(clicks)
        self._corrections = {click: outline for click, outline in self._corrections.items() if click in clicks}
        self.revision += 1

    def take_answers(self) -> list[Click]:
        """Puts the click model's outlines in the place of rough ones. Returns their clicks."""
        done = [click for click, (_, answer) in self._awaited.items() if answer.done()][:1]
        for click in done:
            moment, answer = self._awaited.pop(click)
            mask = answer.result()
            if (
                mask is not None
                and click in self._teacher.clicks
                and self._trimmed(mask, moment, click.x, click.y).any()
            ):
                index = self._teacher.labels.index(click.label)
                click.take(self._sample(moment, mask, index, click.thing))
                self._teacher.labelled_views.discard(lambda view, thing=click.thing: thing in view["tracks"])  # type: ignore[misc]
                self._teacher.refit(index)
                self._show(click, moment, mask)
            self.revision += 1
        return done

    def cut(self) -> None:
        self._trail.cut()
        self._following.cut()
        self._naming.cut()
        self._corrections = {}

    def scrub(self, regions: Iterable[Region]) -> None:
        """Followers hold pictures too, so they start again from the scrubbed samples."""
        self._teacher.scrub(list(regions))
        self._following.clear()
        self.changed()

    def advance(self, frame: Frame) -> dict[int, np.ndarray]:
        """Takes every thing on to this frame, and returns the masks for the tracker to hold."""
        self._frame, picture = frame, frame.moment.frame
        self._trail.add(frame.moment)
        self._following.advance(frame)
        self._naming.carry(frame.flow)
        for click, outline in list(self._corrections.items()):
            if not outline.rests(picture):
                outline.carry(picture, frame.flow)
                if not outline.box.area:
                    del self._corrections[click]
        return self._hold()

    def _clicked(self) -> dict[int, np.ndarray]:
        return {thing.click.thing: thing.follower.mask for thing in reversed(self._following.seen())}

    def _hold(self) -> dict[int, np.ndarray]:
        held = self._clicked()
        for id in self._held - held.keys():
            self._tracker.release(id)
        self._held = set(held)
        return held | {id: mask for id, mask in self._naming.resting.items() if id not in held}

    def _read(self, frame: Frame) -> Reading:
        teacher = self._teacher
        shown = [index for index, way in enumerate(teacher.ways(), 1) if way in ("look", "role")]
        pinned = [(teacher.labels.index(t.click.label), t.follower.mask) for t in self._following.seen()]
        pinned = [(0, outline.mask) for outline in self._corrections.values()] + pinned
        return Reading(frame.observation.state, frame.moment, teacher.rows(), shown, pinned)

    def name(self, tracking: Tracking | None = None) -> Named:
        """The newest frame's things: given the tracker's result for it, or else again, after a change."""
        frame, labels = self._frame, self._teacher.labels
        assert frame is not None
        afresh, self._named_revision = self.revision != self._named_revision, self.revision
        tracking, reading = tracking or self._tracker.current(self._hold()), self._read(frame)
        if afresh or (frame.observation.key and self._teacher.clicks):
            frame.moment.keep_ids(tracking.instances)

            def alike(click: Click) -> list[np.ndarray]:
                found = reading.read([labels.index(click.label)]) > 0
                return [reframed(mask, box, whole(found)) for box, mask in regions(found)]

            if self._following.search(frame.moment, alike):
                reading = self._read(frame)
            before = self._held | self._naming.resting.keys()
            self._naming.look(reading, tracking, self._clicked(), afresh=afresh)
            if (held := self._hold()).keys() != before or self._naming.resting:
                tracking = self._tracker.current(held)
        frame.moment.keep_ids(tracking.instances)
        self._following.note_rivals(track.id for track in tracking.tracks)
        seen = self._following.seen()
        names = {thing.click.thing: labels.index(thing.click.label) for thing in seen}
        clicked = {thing.click.thing: names[thing.click.thing] for thing in seen if thing.sure}
        return Named(tracking, reading, self._naming.names | names, clicked, list(self._naming.resting), list(labels))
