"""From a spec to its pictures."""

from collections.abc import Generator
from contextlib import closing
from pathlib import Path

from .browser import Mailbox
from .demo import read_demo
from .files import Warn, count_video, read_video
from .folders import list_images, read_images
from .frames import Picture, Sizing
from .network import read_network
from .pulse import Pulse
from .spec import Kind, SourceSpec
from .tiff import count_pages
from .webcam import Webcam


def read_pictures(
    spec: SourceSpec, sizing: Sizing, warn: Warn, mailbox: Mailbox | None = None, pulse: Pulse | None = None
) -> Generator[Picture]:
    """One pass over a recording, or one connection to a camera. A failure is a `UserError`.

    Read and close the generator in one thread. `mailbox` is where a `browser` source finds its JPEGs, and
    `pulse` is what a network camera's earlier connections have shown.
    """
    match spec.kind:
        case Kind.FILE if not count_pages(Path(spec.location)):
            return read_video(Path(spec.location), warn)
        case Kind.FILE | Kind.FOLDER:
            return read_images(Path(spec.location), warn)
        case Kind.NETWORK:
            return read_network(spec.location, spec.certificate, pulse)
        case Kind.WEBCAM:
            return Webcam(spec.location).pictures(sizing)
        case Kind.DEMO:
            return read_demo(spec.location, sizing)
        case Kind.BROWSER:
            return (mailbox or Mailbox()).pictures()


def check_source(spec: SourceSpec) -> None:
    """For the main thread at start. Refuses a file or folder with no picture; a camera may be down."""
    if spec.kind is Kind.WEBCAM:
        Webcam(spec.location).ask_permission()
    elif spec.kind in (Kind.FILE, Kind.FOLDER):
        with closing(read_pictures(spec, Sizing(), lambda _: None)) as pictures:
            next(pictures)


def count_pictures(spec: SourceSpec, most: int | None = None) -> int:
    """How many pictures a checked file or folder should give. Counting may stop at `most`."""
    path = Path(spec.location)
    return len(list_images(path)) if spec.kind is Kind.FOLDER else count_pages(path) or count_video(path, most)
