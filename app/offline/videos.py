"""The recordings of a run: checked before it starts, and each given a folder."""

import os
from collections import Counter
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path

from ..errors import UserError
from ..sources import Kind, Picture, Size, Sizing, SourceSpec, parse_source
from ..sources.files import Warn
from ..sources.opening import count_pictures, read_pictures
from .clicks import Click
from .destination import RESERVED
from .settings import RunSettings

_LONGEST_NAME = 60  # Characters, so that a folder's name fits in 255 bytes.


@dataclass(frozen=True)
class Video:
    source: SourceSpec
    folder: str  # Within the output folder. Empty if the run has one video.
    size: Size  # Of its first picture.
    length: int  # As it claims, up to the end of `frames` at least.
    frames: range
    clicks: Sequence[Click]

    @property
    def title(self) -> str:
        return self.folder or self.source.display

    @property
    def expected(self) -> int:
        """How many frames the run should take from it."""
        return len(self.frames[: max(self.length - self.frames.start, 0)])

    def pictures(self, warn: Warn) -> Generator[tuple[int, Picture]]:
        """Those that were chosen, with their numbers. The first is a cut."""
        start = self.frames.start
        with closing(read_pictures(self.source, Sizing(), warn)) as pictures:
            for number, picture in islice(enumerate(pictures), start, self.frames.stop):
                yield number, picture.after_cut() if number == start else picture


def find_videos(settings: RunSettings) -> list[Video]:
    for click in settings.clicks:
        if click.video > len(settings.videos):
            raise click.refusal(f"the run has no video {click.video}")
        if click.frame not in settings.frames:
            raise click.refusal(f"--frames leaves out frame {click.frame}")
    sources, folders = list(map(_source, settings.videos)), folder_names(settings.videos)
    return [
        _checked(source, folder, settings.frames, [click for click in settings.clicks if click.video == number])
        for number, (source, folder) in enumerate(zip(sources, folders, strict=True), 1)
    ]


def folder_names(videos: Sequence[str]) -> list[str]:
    """Each video's name. Where several share one, their parent folders' names tell them apart, or else numbers."""
    if len(videos) == 1:
        return [""]
    paths = [Path(os.path.normpath(Path(video).expanduser().absolute())) for video in videos]
    stems = {path: path.name if path.is_dir() else path.stem for path in paths}
    sharing = Counter(stem for _, stem in {(path.parent, stem.casefold()) for path, stem in stems.items()})
    names, taken = [], set(RESERVED)
    for path in paths:
        base = stems[path] if sharing[stems[path].casefold()] == 1 else f"{path.parent.name}-{stems[path]}"
        base = base[-_LONGEST_NAME:].strip(". ") or "video"
        names.append(next(name for n in count(1) if (name := base + f"-{n}" * (n > 1)).casefold() not in taken))
        taken.add(names[-1].casefold())
    return names


def _source(text: str) -> SourceSpec:
    """Here a folder called `001` is no webcam."""
    source = parse_source(str(Path(text).absolute()) if os.path.lexists(text) else text)
    if source.kind not in (Kind.FILE, Kind.FOLDER):
        raise UserError(f"expected a video file or a folder of images, got {source.display}: use 'ownflow serve'")
    if source.kind is Kind.FILE and not Path(source.location).is_file():
        raise UserError(f"{source.display} is a pipe or a device: save it as a file first")
    return source


def _checked(source: SourceSpec, folder: str, frames: range, clicks: Sequence[Click]) -> Video:
    """It is read up to the last frame that the settings name only if it does not claim to have that frame."""
    last = max([frames.start, *(click.frame for click in clicks)])
    with closing(read_pictures(source, Sizing(), lambda _: None)) as pictures:
        size, length = next(pictures).size, count_pictures(source, frames.stop)
        if last >= length and (found := 1 + sum(1 for _ in islice(pictures, last))) <= last:
            cause = f"{source.display} has {found} frames, numbered from 0"
            if found <= frames.start:
                raise UserError(f"cannot start at frame {frames.start}: {cause}")
            raise next(click for click in clicks if click.frame == last).refusal(cause)
    return Video(source, folder, size, length, frames, clicks)
