"""Where results are written, so that earlier ones give way only to a run that has ended well."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from ..errors import UserError
from ..events import review
from ..events.event import picture_names
from ..events.review_page import PICTURES

FIELDS, OVERLAY, METRICS, TRACKS = "fields.h5", "overlay.mp4", "metrics.csv", "tracks.csv"
CHECKPOINT, RECORD = "checkpoint.safetensors", "run.json"
UNFINISHED = "unfinished"
RESERVED = (FIELDS, OVERLAY, METRICS, TRACKS, *review.NAMES, CHECKPOINT, RECORD, UNFINISHED)

_FILES = [name for name in RESERVED if name not in (PICTURES, UNFINISHED)]


class Destination:
    """Making one touches nothing. `root` is where to write: `out`, or if that holds results, a folder within it."""

    def __init__(self, out: Path, folders: Sequence[str], inputs: Iterable[Path], overwrite: bool) -> None:
        self._out, self._folders = out, list(dict.fromkeys([*folders, ""]))
        with writing(out):
            earlier = self._results(out)
            self.root = out / UNFINISHED if earlier else out
            replaced = {path.resolve() for path in (*earlier, *self._results(self.root))}
        for path in inputs:
            if path in replaced or any(result.parent == path and result.suffix == ".jpg" for result in replaced):
                raise UserError(f"the output would replace the input {path.name}: choose another --out")
        if earlier and not overwrite:
            names = list(dict.fromkeys(path.relative_to(out).parts[0] for path in earlier))
            shown = ", ".join(names[:4]) + " and more" * (len(names) > 4)
            raise UserError(f"{out} already holds {shown}: choose another --out, or pass --overwrite")
        for path in filter(Path.is_dir, earlier):
            raise UserError(f"cannot write {path}: a folder is in the way")

    @property
    def beside_earlier(self) -> bool:
        return self.root != self._out

    def prepare(self) -> None:
        with writing(self._out):
            self.discard()
            for folder in self._folders:
                (self.root / folder).mkdir(parents=True, exist_ok=True)

    def discard(self) -> None:
        """Removes what is in `root`: an earlier failure's, or this run's if that has no frame."""
        for path in self._results(self.root):
            path.unlink()
        self._tidy()

    def settle(self) -> None:
        """Moves the results to their place, which takes no room. A program that has an earlier file open keeps it."""
        if self.beside_earlier:
            moves = {self._out / path.relative_to(self.root): path for path in self._results(self.root)}
            with writing(self._out):
                for target in moves:
                    target.parent.mkdir(parents=True, exist_ok=True)
                for path in self._results(self._out):
                    if path not in moves:
                        path.unlink()
                for target, path in moves.items():
                    path.replace(target)
        self._tidy()

    def _results(self, root: Path) -> list[Path]:
        """Only files with our own names, so that nothing else of the user's is ever touched."""
        paths = [root / folder / name for folder in self._folders for name in _FILES]
        pictures = [path for folder in self._folders for path in (root / folder).glob(f"{PICTURES}/*")]
        return [*filter(os.path.lexists, paths), *filter(_is_picture, pictures)]

    def _tidy(self) -> None:
        folders = [self.root / folder / below for folder in self._folders for below in (PICTURES, "")]
        for path in folders if self.beside_earlier else folders[:-1]:
            with suppress(OSError):  # It is not empty.
                path.rmdir()


def _is_picture(path: Path) -> bool:
    number = path.name.partition(".")[0]
    return number.isdecimal() and path.name in picture_names(int(number))


def make_readable(path: Path) -> None:
    """A file that is written in one go starts private. This lets those read it who may read its folder."""
    with suppress(OSError):  # FAT has no modes.
        path.chmod(path.parent.stat().st_mode & 0o644 | 0o600)


@contextmanager
def writing(place: Path) -> Iterator[None]:
    try:
        yield
    except FileExistsError, NotADirectoryError:
        raise UserError(f"cannot write to {place}: a file is in the way") from None
    except OSError as error:
        raise UserError(f"cannot write to {place}: {(error.strerror or str(error)).lower()}") from None
