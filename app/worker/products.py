"""What a client can ask for: a field as it is, `FIELD.ENCODING`, or a JSON summary of the frame."""

from collections.abc import Iterable

from ownflow.agent.catalogue import CATALOGUE, FieldSpec

from ..errors import NotFound, UserError

SUMMARIES = ("objects.json", "tracks.json", "gauges.json")

# Each encoding, and the kind of field that it is limited to.
ENCODINGS = {"npy": None, "png": None, "json": None, "packed": None, "flo": "flow", "jpeg": "image"}


def field(name: str) -> FieldSpec:
    if name not in CATALOGUE:
        raise NotFound(f"there is no field {name[:60]!r}; the fields are {', '.join(CATALOGUE)}")
    return CATALOGUE[name]


def split(name: str) -> tuple[FieldSpec, str | None]:
    """`flow.2.png` is the field `flow.2` in the encoding `png`."""
    stem, _, encoding = name.rpartition(".")
    if encoding not in ENCODINGS:
        return field(name), None
    spec, kind = field(stem), ENCODINGS[encoding]
    if kind not in (None, spec.kind):
        fitting = ", ".join(other.name for other in CATALOGUE.values() if other.kind == kind)
        raise UserError(f"the {encoding} format is for {fitting}, not for {spec.name}")
    return spec, encoding


def checked(names: Iterable[str]) -> frozenset[str]:
    unique = frozenset(name.strip() for name in names) - {""}
    try:
        for name in unique.difference(SUMMARIES):
            split(name)
    except NotFound as error:
        raise UserError(str(error)) from None
    return unique
