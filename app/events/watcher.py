"""The detector and the recorder of one stream, in step."""

from .detection.detector import Detector
from .detection.observation import Observation
from .messages import Rules, Update
from .recording.recorder import Recorder


class Watcher:
    def __init__(self, rules: Rules) -> None:
        self.detector = Detector(rules)
        self.recorder = Recorder(rules.settings)

    def update(self, seen: Observation) -> list[Update]:
        return self.recorder.update(seen, self.detector.update(seen))

    def interrupt(self, *, for_good: bool = False) -> list[Update]:
        return [*self.recorder.finish(), *self.detector.interrupt(for_good=for_good)]
