"""The loop of `ownflow run`. Everything that can be refused is refused before any file is touched."""

import time
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ownflow.agent import Agent, Fields
from ownflow.agent.errors import CaptureFailed
from ownflow.agent.frames import hidden

from ..errors import UserError
from ..events.review import Review
from ..pipeline import Pipeline, Step, sizing_for
from ..sources import Frame, Sizing
from .destination import CHECKPOINT, RECORD, Destination, writing
from .outputs import Outputs
from .record import Record
from .settings import RunSettings
from .starting import chosen_fields, start_agent
from .tables import metrics_row
from .terminal import caught_signals, open_console, progress_bar
from .videos import Video, find_videos

SAVE_INTERVAL = 300.0  # Seconds between checkpoints, which is what a kill costs of the learning.


def run(settings: RunSettings, out: Path, *, overwrite: bool = False) -> None:
    """Call from the main thread. After a signal to stop, it closes its files, then raises `SystemExit`."""
    videos = find_videos(settings)
    inputs = [Path(video.source.location) for video in videos]
    destination = Destination(out, [video.folder for video in videos], inputs, overwrite)
    session = _Session(settings, videos, start_agent(settings), destination.root)
    with caught_signals() as signals:
        destination.prepare()
        try:
            finished = session.play(signals)
        except UserError as error:
            raise UserError(f"{error}. {_salvage(session, destination)}") from None
        destination.settle()
    session.console.print(f"{'' if finished else 'Stopped early. '}Wrote {session.summary()} to {out}")
    if not finished:
        raise SystemExit(128 + signals[0])


def _salvage(session: _Session, destination: Destination) -> str:
    """Keeps what a failed run has, and says what that is."""
    earlier = "The earlier results are untouched"
    if not session.record.frames:
        with suppress(OSError):
            destination.discard()
        return earlier if destination.beside_earlier else "Nothing was written"
    with suppress(UserError):
        session.save()
    kept = f"The first {session.record.frames} frames are readable in {destination.root}"
    return f"{kept}. {earlier}" if destination.beside_earlier else kept


class _Session:
    """One agent, and the videos that it plays in turn."""

    def __init__(self, settings: RunSettings, videos: Sequence[Video], agent: Agent, root: Path) -> None:
        self._settings, self._videos, self._agent, self._root = settings, videos, agent, root
        self._specs, self._sizing = chosen_fields(settings, agent), sizing_for(agent.device, settings.size)
        for video in videos:
            for click in video.clicks:
                click.check(self._sizing(video.size))
        self.console, self.record = open_console(), Record(settings, videos, self._specs, agent)
        self._warned: set[str] = set()
        self._sound, self._saved_at = True, time.monotonic()
        self._skipped = agent.gauges()["health"]["skipped_steps"]

    def play(self, signals: Sequence[int]) -> bool:
        """Whether it came to the end."""
        self.record.write(self._root / RECORD, self._agent, finished=False)
        finished = all(self._play(video, signals) for video in self._videos)
        if skipped := self._agent.gauges()["health"]["skipped_steps"] - self._skipped:
            self._warn(f"{skipped:.0f} steps learned nothing, as their loss was not finite; try a lower learning_rate")
        self.save(finished)
        return finished

    def save(self, finished: bool = False) -> None:
        try:
            if self._sound:
                with writing(self._root / CHECKPOINT):
                    self._agent.save(self._root / CHECKPOINT)
        except UserError:
            finished = False
            raise
        finally:
            self.record.write(self._root / RECORD, self._agent, finished)
        self._saved_at = time.monotonic()

    def summary(self) -> str:
        videos = self.record.videos
        sizes = " and ".join(dict.fromkeys("{}x{}".format(*video["size"]) for video in videos))
        events = sum(video["events"] for video in videos)
        return f"{self.record.frames} frames at {sizes}, with {events} event{'s' * (events != 1)},"

    def _play(self, video: Video, signals: Sequence[int]) -> bool:
        settings, agent, folder = self._settings, self._agent, self._root / video.folder
        size = self._sizing(video.size)  # Kept throughout, since a dataset has one shape.
        entry: dict[str, Any] = {"source": video.source.display, "folder": video.folder, "source_size": video.size}
        entry |= {"size": size, "first_frame": video.frames.start, "frames": 0, "events": 0, "clicks": []}
        self.record.videos.append(entry)
        pipeline, outputs = Pipeline(agent), Outputs(folder, self._specs, size, settings.zones)
        review = Review(folder, video.title, settings.zones, settings.for_worker())
        number = video.frames.start - 1
        try:
            with writing(folder), review, outputs, progress_bar(self.console) as bar:
                task = bar.add_task(video.folder, total=video.expected)
                outputs.describe(self._attributes(video))
                with closing(video.pictures(self._warn)) as pictures:
                    for number, picture in pictures:
                        frame = picture.frame(Sizing(size))
                        frame = replace(frame, rgb=hidden(frame.rgb, agent.ignored))  # For the files too.
                        step = self._step(pipeline, frame, f"frame {number} of {video.source.display}")
                        fields = self._teach(video, number, outputs) or step.fields
                        metrics = metrics_row(number, frame, step.dt, agent.gauges(), settings.learn)
                        outputs.write(number, frame, fields, metrics)
                        review.observe(frame, fields, agent)
                        bar.advance(task)
                        if signals:
                            return False
                        if time.monotonic() - self._saved_at > SAVE_INTERVAL:
                            self.save()
                bar.update(task, total=number + 1 - video.frames.start)
        finally:
            entry.update(frames=outputs.count, events=review.count)
        if number < (last := max([video.frames.start, *(click.frame for click in video.clicks)])):
            raise UserError(f"{video.source.display} ends before frame {last}, which --frames or a --click names")
        return True

    def _step(self, pipeline: Pipeline, frame: Frame, place: str) -> Step:
        try:
            step = pipeline.step(frame, self._settings.learn)
        except (FloatingPointError, CaptureFailed) as error:
            self._sound = False
            if isinstance(error, CaptureFailed):
                raise UserError(f"the faster way to run a step failed at {place}: pass --plain") from None
            raise UserError(f"the weights diverged at {place}, and were not saved: lower the learning_rate") from None
        for notice in self._agent.notices:
            self._warn(notice)
        return step

    def _teach(self, video: Video, number: int, outputs: Outputs) -> Fields | None:
        """If this frame has clicks, its fields with what they taught."""
        if not (clicks := [click for click in video.clicks if click.frame == number]):
            return None
        for click in clicks:
            thing = click.teach(self._agent)
            self.record.videos[-1]["clicks"].append({"label": click.label, "frame": number, "id": thing})
        outputs.describe(self._attributes(video))
        return self._agent.refresh()

    def _attributes(self, video: Video) -> dict[str, Any]:
        about = {"source": video.source.display, "source_size": video.size, "labels": self._agent.labels}
        return self.record.origin | {"first_frame": video.frames.start, "about": about}

    def _warn(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self.console.print(f"Warning: {text}")
