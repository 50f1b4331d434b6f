"""All the clicked things: which is corrected or mended in a step, and how a lost one is found again."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial

import cv2
import numpy as np

from ..inference.moment import Moment, Trail
from ..inference.witness import Frame
from ..tracking.boxes import bounds, whole
from .asking import Asker
from .clicks import Click
from .eyes import Eyes
from .follower import Follower, Outline
from .mending import Mender
from .prompting import overlap
from .windows import window_around

_MOST = 32  # Things at a time, besides those taught as instances.
_PATIENCE = 10.0  # Seconds for which one of those is looked for.
_MEND_EVERY, _RESCUE_EVERY = 24, 6  # Frames at least between questions to the click model, for all things together.
_RESCUES = 8  # Questions about one doubtful or lost thing in a row.
_DRIFT = 0.8  # A follower's, from which it is mended.
_STRANGE, _FOUND, _LEAD = 0.55, 0.75, 0.04  # Likeness: to give a thing up, to take it again, and over the next best.
_AFAR = 0.1  # What a candidate away from the thing's last place needs in likeness beyond that.
_GONE, _SHRUNK, _SWOLLEN = 0.12, 0.6, 1.5  # Of its recent area: where a thing is lost, and where in doubt.
_CANDIDATES = 4


@dataclass(eq=False)
class Thing:
    click: Click
    follower: Follower
    mender: Mender
    home: Outline  # Where it was clicked. A thing that stays there is known exactly, whoever has passed before it.
    place: np.ndarray  # Its mask when it was last seen for sure.
    lost: float | None = None  # Seconds since then.
    waited: int = 0  # Frames since its turn.
    rescues: int = 0  # Questions since it was last seen for sure.
    rivals: set[int] = field(default_factory=set)  # Tracks that were in view beside it, and so are not it.

    @property
    def sure(self) -> bool:
        return self.lost is None and self.follower.likeness > _FOUND and _SHRUNK < self.follower.left < _SWOLLEN

    @property
    def at_edge(self) -> bool:
        box = bounds(self.place).grown(1)
        return box & whole(self.place) != box

    def at_home(self, picture: np.ndarray) -> bool:
        """Takes the first outline again if all there is as it was, unless the thing is known to be elsewhere."""
        home, follower = self.home, self.follower
        elsewhere = (
            not bounds(self.place).meets(home.box) if self.lost is not None else not follower.box.meets(home.box)
        )
        if elsewhere or home.mask.shape != picture.shape[:2] or not home.rests(picture):
            return False
        if follower.mask is not home.mask or self.lost is not None:
            follower.resume(picture, home.mask)
            self.lost, self.place = None, home.mask
        return True

    def give_up(self) -> None:
        """It has left the picture, or the user has said that what it showed is something else."""
        self.lost, self.rescues, self.place = 0.0, _RESCUES, np.zeros_like(self.place)


class Following:
    def __init__(self, eyes: Eyes, asker: Asker, trail: Trail, *, live: bool) -> None:
        self._eyes, self._asker, self._trail, self._live = eyes, asker, trail, live
        self.things: dict[int, Thing] = {}  # By id.
        # Since the newest frame, on which an undo brings them back as they were.
        self._withdrawn: dict[int, Thing] = {}
        self._mend: tuple[Thing, Moment, Future[np.ndarray | None]] | None = None
        self._since_mend = 0

    def seen(self) -> list[Thing]:
        return [thing for thing in self.things.values() if thing.lost is None]

    def start(
        self, click: Click, frame: np.ndarray, mask: np.ndarray, now: Moment | None, there: np.ndarray | None
    ) -> None:
        """Follows what a mask shows in a frame. `there` is that mask in the newest frame, if it could be carried."""
        self.things.pop(click.thing, None)
        thing = self.things[click.thing] = Thing(
            click, Follower(frame, mask, self._eyes), Mender(frame, mask), Outline(frame, mask), mask
        )
        if now is None or there is None or not there.any():
            thing.lost, thing.rescues = 0.0, _RESCUES
        elif there is not mask:
            thing.follower.catch_up(now.frame, there)
            thing.place = there
        for id in [id for id, thing in self.things.items() if thing.click.by != "instance"][:-_MOST]:
            del self.things[id]

    def keep_to(self, clicks: Sequence[Click]) -> None:
        """Drops the things whose clicks are gone. One that an earlier click named goes back to that name."""
        latest = {click.thing: click for click in clicks}
        things = self._withdrawn | self.things
        self.things = {id: thing for id, thing in things.items() if id in latest}
        self._withdrawn = {id: thing for id, thing in things.items() if id not in latest}
        for id, thing in self.things.items():
            thing.click = latest[id]
        for id, click in latest.items():
            if click.by == "instance" and id and id not in self.things and click.sample["movers"][0].any():
                (width, height), picture = click.size, cv2.merge(list(click.sample["pictures"][0]))
                within = np.s_[: click.sample["size"][0] or None, : click.sample["size"][1] or None]
                frame, share = (cv2.resize(x, (width, height))[within] for x in (picture, click.sample["movers"][0]))
                self.start(click, frame, share > share.max() // 2, None, None)

    def clear(self) -> None:
        self.things, self._withdrawn, self._mend = {}, {}, None

    def cut(self) -> None:
        """A thing that was named for its kind, and has moved, is left to be known by its look."""
        kept = {id: t for id, t in self.things.items() if t.click.by == "instance" or t.follower.mask is t.home.mask}
        self.things, self._mend = kept, None
        for thing in self.seen():
            thing.lost, thing.rivals, thing.rescues = 0.0, set(), _RESCUES

    def advance(self, frame: Frame) -> None:
        """Carries every thing that does not rest, and corrects the one that has waited longest."""
        picture, moving, self._withdrawn = frame.moment.frame, [], {}
        for thing in self.things.values():
            if thing.at_home(picture) or thing.lost is not None:
                continue
            if not thing.follower.rests(picture) or thing.follower.left < _SHRUNK:
                thing.follower.carry(picture, frame.flow)
                thing.waited += 1
                moving.append(thing)
        if moving:
            thing = max(moving, key=lambda thing: thing.waited)
            near = [t.follower for t in self.seen() if t is not thing and t.follower.box.meets(thing.follower.window)]
            thing.follower.correct(picture, [other.mask for other in near])
            thing.waited = 0
        self._since_mend += 1
        self._ask_for_mend(frame.moment)
        self._take_mend(frame.moment)
        for thing in self.seen():
            if thing.follower.left < _GONE or thing.follower.likeness < _STRANGE:
                thing.lost = 0.0
                if thing.at_edge and thing.follower.left < _GONE:
                    thing.give_up()
            elif thing.sure:
                thing.place, thing.rescues = thing.follower.mask, 0
        for id, thing in list(self.things.items()):
            if thing.lost is not None:
                thing.lost += frame.seconds
                if thing.lost > _PATIENCE and thing.click.by != "instance":
                    del self.things[id]

    def _ask_for_mend(self, moment: Moment) -> None:
        if self._mend is not None or self._asker.trouble or self._since_mend < _RESCUE_EVERY:
            return
        doubtful = [thing for thing in self.things.values() if not thing.sure and thing.rescues < _RESCUES]
        drifted = [thing for thing in self.seen() if thing.follower.drift > _DRIFT and thing.follower.left]
        if doubtful:
            thing = min(doubtful, key=lambda thing: thing.rescues)
            thing.rescues += 1
            box = bounds(thing.place) | thing.follower.box if thing.follower.left else bounds(thing.place)
            window = window_around(box, whole(moment.frame), wider=1 + thing.rescues / 2)
        elif drifted and self._since_mend >= _MEND_EVERY:
            thing = max(drifted, key=lambda thing: thing.follower.drift)
            window = thing.follower.window
        else:
            return
        job = partial(thing.mender.find, frame=moment.frame, window=window)
        self._mend = thing, moment, self._asker.start(job, wait=not self._live)

    def _take_mend(self, now: Moment) -> None:
        if self._mend is None or not self._mend[2].done():
            return
        (thing, moment, answer), self._mend, self._since_mend = self._mend, None, 0
        follower, mask = thing.follower, answer.result()
        follower.drift = 0.0
        if mask is None or not mask.any() or follower.likeness_of(moment.frame, mask) < _STRANGE:
            return
        if (there := self._trail.carry(mask, moment)) is not None and self._is_free(there, thing):
            thing.mender.accept()
            follower.study(moment.frame, mask)
            (follower.resume if there is mask else follower.catch_up)(now.frame, there)
            thing.lost = None

    def _is_free(self, mask: np.ndarray, thing: Thing) -> bool:
        """Whether most of it is no other thing's."""
        taken = sum(np.count_nonzero(mask & other.follower.mask) for other in self.seen() if other is not thing)
        return 2 * taken < np.count_nonzero(mask)

    def note_rivals(self, ids: Iterable[int]) -> None:
        ids = set(ids)
        for id, thing in self.things.items():
            thing.rivals = ids - {id} if thing.lost is None else thing.rivals & ids

    def search(self, moment: Moment, regions: Callable[[Click], list[np.ndarray]]) -> bool:
        """Looks for the lost thing that has waited longest: where it last was, and in the regions that have its look.

        It stays lost unless one of them is clearly the best. Returns whether it was found.
        """
        lost = [thing for thing in self.things.values() if thing.lost is not None]
        if not lost:
            return False
        for thing in lost:
            thing.waited += 1
        thing = max(lost, key=lambda thing: thing.waited)
        thing.waited, instances = 0, moment.instances()
        place = cv2.resize(thing.place.view(np.uint8), moment.size[::-1], interpolation=cv2.INTER_NEAREST) > 0
        taken = np.isin(instances, list(thing.rivals))
        for other in self.seen():
            taken |= other.follower.mask

        def score(mask: np.ndarray) -> float:
            free = np.count_nonzero(mask & ~taken) > 0.6 * np.count_nonzero(mask)
            return thing.follower.likeness_of(moment.frame, mask) if free and bounds(mask).area > 8 else 0

        # A thing that was named for its kind is not worth the risk of giving its id to another of them.
        alike = [mask for mask in regions(thing.click) if thing.click.by == "instance" or (mask & place).any()]
        candidates = [place, *alike[:_CANDIDATES]]
        scores = np.array([score(mask) for mask in candidates], float)
        scores += 2 * _LEAD * (scores > _FOUND) * np.array([overlap(mask, place) > 0.6 for mask in candidates])
        afar = np.array([not (mask & place).any() for mask in candidates])
        best = candidates[int(scores.argmax())]
        others = [s for s, mask in zip(scores, candidates, strict=True) if not (mask & best).any()]
        if scores.max() < max(_FOUND + _AFAR * afar[scores.argmax()], max(others, default=0) + _LEAD):
            return False
        thing.follower.resume(moment.frame, best)
        thing.follower.drift, thing.lost = 0.0 if best is place and scores[0] > 1 else 2 * _DRIFT, None
        return True
