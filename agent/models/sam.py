"""The click model: SAM 2.1 (Ravi et al., 2024), on square pictures of any side that 32 divides.

Questions and answers are safetensors bytes, and it keeps nothing of them that matters, so one copy in another process
can serve every stream. A question holds a `picture`, and one of:

- `points` and their `kinds`. The answer has three `odds` maps at stride 4, whole and parts, with their `quality`.
- A `mask`. The answer is its `memory` and `pointer`.
- Earlier `memories` and `pointers`. The answer has the `odds` of the same thing, its `quality` and `presence`, and a
  new `memory` and `pointer`.
"""

import threading
import zlib
from typing import Any, NamedTuple

import safetensors
import safetensors.torch
import torch
import torch.nn.functional as F
from torch import Tensor

from ..pretrained import CLICK_MODEL, Folder, ModelMissing, locate
from ..runtime.devices import pick_device
from .trunk import standardise

NO_POINT, OUTSIDE, INSIDE, TOP_LEFT, BOTTOM_RIGHT = -1, 0, 1, 2, 3  # The kinds of point.
_STRIDE = 16
_POINTER_SPAN = 15  # Frames, over which the model was trained to date its pointers.


class _Encoding(NamedTuple):
    fine: list[Tensor]
    cells: Tensor
    positions: Tensor


class ClickModel:
    """Loads, and if need be downloads, at the first question. Any thread may ask."""

    def __init__(self, folder: Folder = None, device: str | torch.device = "auto") -> None:
        self._folder, self._device = folder, device
        self._model: Any = None
        self._turn = threading.Lock()
        self._prompted: dict[int, _Encoding] = {}  # The last few, since one outline is asked for in several ways.

    @torch.inference_mode()
    def answer(self, question: bytes) -> bytes:
        """Raises `ModelMissing` if the model cannot be had."""
        with self._turn:
            self._model = self._model or _load(self._folder, pick_device(self._device))
            asked = {name: x.to(self._model.device) for name, x in safetensors.torch.load(question).items()}
            reply = self._outline if "points" in asked else self._memorise if "mask" in asked else self._recall
            return safetensors.torch.save({name: x.float().cpu().contiguous() for name, x in reply(**asked).items()})

    def _outline(self, picture: Tensor, points: Tensor, kinds: Tensor) -> dict[str, Tensor]:
        key = zlib.crc32(picture.cpu().numpy())
        encoding = self._prompted.pop(key, None) or self._encode(picture)
        self._prompted = dict([*self._prompted.items(), (key, encoding)][-3:])
        odds, quality, *_ = self._prompt(encoding, points, kinds)
        return {"odds": odds, "quality": quality}

    def _memorise(self, picture: Tensor, mask: Tensor) -> dict[str, Tensor]:
        encoding, points = self._encode(picture), mask.nonzero().flip(1).float()
        corners = torch.stack(points.aminmax(dim=0))
        _, quality, pointers, _ = self._prompt(
            encoding, corners, mask.new_tensor([TOP_LEFT, BOTTOM_RIGHT], dtype=torch.long)
        )
        return {"memory": self._remember(encoding, mask), "pointer": pointers[quality.argmax()]}

    def _recall(self, picture: Tensor, memories: Tensor, pointers: Tensor) -> dict[str, Tensor]:
        """The first memory is the user's outline. The others follow, newest first."""
        from transformers.models.sam2_video.modeling_sam2_video import get_1d_sine_pe

        model, encoding, count = self._model, self._encode(picture), len(memories)
        shape, dtype, order = encoding.cells.shape, encoding.positions.dtype, torch.arange(count, device=model.device)
        places = model.memory_encoder.position_encoding(shape, model.device, torch.float32)[0].flatten(1).T
        dated = places + model.memory_temporal_positional_encoding[order - 1, 0]
        ages = get_1d_sine_pe(order.where(order > 0, count) / _POINTER_SPAN, model.hidden_dim)
        pointers = pointers.view(-1, model.mem_dim)
        ages = model.temporal_positional_encoding_projection_layer(ages).repeat_interleave(len(pointers) // count, 0)
        model.memory_attention.position_ids = _lattice(encoding.cells).flatten(0, 1)
        tokens = (
            encoding.cells[0].flatten(1).T,
            torch.cat([memories.flatten(0, 1), pointers]),
            encoding.positions[0].flatten(1).T,
            torch.cat([dated.flatten(0, 1), ages]),
        )
        cells = model.memory_attention(*(x[:, None].to(dtype) for x in tokens), len(pointers))
        cells, nowhere = cells.float().flatten(0, -2).T.reshape(shape), memories.new_zeros(1, 2)
        odds, quality, pointers, presence = self._decode(encoding, cells, nowhere, order.new_tensor([NO_POINT]))
        best = quality.argmax()
        mask = F.interpolate(odds[best][None, None], picture.shape[:2], mode="bilinear")[0, 0] > 0
        found = {"odds": odds[best], "quality": quality[best], "presence": presence}
        return found | {"memory": self._remember(encoding, mask), "pointer": pointers[best]}

    def _encode(self, picture: Tensor) -> _Encoding:
        encoder, decoder = self._model.vision_encoder, self._model.mask_decoder
        found = encoder(standardise(picture.permute(2, 0, 1)[None] / 255).to(encoder.dtype))
        at4, at8, cells = (level.float() for level in found.fpn_hidden_states)
        return _Encoding([decoder.conv_s0(at4), decoder.conv_s1(at8)], cells, found.fpn_position_encoding[-1])

    def _prompt(self, encoding: _Encoding, points: Tensor, kinds: Tensor) -> tuple[Tensor, ...]:
        return self._decode(encoding, encoding.cells + self._model.no_memory_embedding.view(-1, 1, 1), points, kinds)

    def _decode(self, encoding: _Encoding, cells: Tensor, points: Tensor, kinds: Tensor) -> tuple[Tensor, ...]:
        model, side = self._model, cells.shape[-1]
        points = points * (model.image_size / (side * _STRIDE))
        prompts, _ = model.prompt_encoder(points[None, None], kinds[None, None], None, None)
        places = model.shared_image_embedding((_lattice(cells) + 0.5) / side).permute(2, 0, 1)[None]
        no_mask = model.prompt_encoder.no_mask_embed.weight.view(1, -1, 1, 1)
        odds, quality, tokens, presence = model.mask_decoder(cells, places, prompts, no_mask, True, encoding.fine)
        return odds[0, 0], quality[0, 0], model.object_pointer_proj(tokens[0, 0]), presence.flatten()[0]

    def _remember(self, encoding: _Encoding, mask: Tensor) -> Tensor:
        config = self._model.config
        marks = mask[None, None] * config.sigmoid_scale_for_mem_enc + config.sigmoid_bias_for_mem_enc
        memory, _ = self._model.memory_encoder(*(x.to(encoding.positions.dtype) for x in (encoding.cells, marks)))
        return memory[0].flatten(1).T


def _lattice(cells: Tensor) -> Tensor:
    """Each cell's column and row."""
    steps = torch.arange(cells.shape[-1], device=cells.device)
    return torch.stack(torch.meshgrid(steps, steps, indexing="xy"), -1)


def _load(folder: Folder, device: torch.device) -> Any:
    path = locate(CLICK_MODEL, folder)
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        model = transformers.Sam2VideoModel.from_pretrained(path, use_safetensors=True).to(device).eval()
    except (OSError, ValueError, safetensors.SafetensorError) as error:
        raise ModelMissing.of(CLICK_MODEL, f"the files in {path} cannot be read") from error
    if device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16"):  # Elsewhere it is the slower.
        for part in (model.vision_encoder, model.memory_attention.layers, model.memory_encoder):
            part.bfloat16()
        model.memory_attention.layer_norm.bfloat16()
    return model
