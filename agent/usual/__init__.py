"""What is usual at this camera, and what in a frame is not."""

from .judge import Usual, Verdict
from .movement import Sample

__all__ = ["Sample", "Usual", "Verdict"]
