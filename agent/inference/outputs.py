"""The published fields of a frame as 1×C×H×W tensors on the padded frame's grids, each made when it is asked for."""

from dataclasses import dataclass

from torch import Tensor

from ..catalogue import GROUP_STRIDES, STRIDE
from ..models.predictor import render_ahead
from ..ops import resize, unit
from .motion import flow_confidence
from .state import FrameState


@dataclass(frozen=True)
class Outputs:
    state: FrameState

    def flow(self) -> Tensor:
        return self.state.temporal.flow

    def confidence(self) -> Tensor:
        return flow_confidence(self.state.motion)

    def features(self) -> Tensor:
        own = self.state.things.features
        features = self.on_stride(own)
        return own if features is own else unit(features)

    def meaning(self, name: str) -> Tensor:
        return self.on_stride(getattr(self.state.things.meaning, name)).clamp(0, 1)

    def prediction(self, horizon: int) -> Tensor:
        motion, prediction = self.state.motion, self.state.prediction
        if horizon == 1:
            return prediction.forecast
        return render_ahead(motion.pictures, prediction.plan, motion.camera, horizon).clamp(0, 1)

    def group(self, index: int) -> Tensor:
        return self.state.motion.encoding.groups[index]

    def group_flow(self, index: int) -> Tensor:
        return self.state.motion.flows[index] * GROUP_STRIDES[index]

    def on_stride(self, field: Tensor) -> Tensor:
        """From the appearance grid to the published one."""
        height, width = self.state.motion.flow.shape[-2:]
        return resize(field, (height // STRIDE, width // STRIDE))
