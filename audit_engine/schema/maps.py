"""What the attribution maps showed."""

from audit_engine.schema.record import Record
from audit_engine.schema.settings import MapMethod


class MaskShare(Record):
    """The share of attribution inside a cue's mask, beside the mask's share of the image."""

    cue: str
    images: int
    attribution: float
    area: float


class MapMethodResult(Record):
    method: MapMethod
    unavailable: str | None = None
    layer: str | None = None
    images: int = 0
    empty_maps: int = 0
    shares: tuple[MaskShare, ...] = ()
    mean_maps: dict[str, str] = {}  # noqa: RUF012
    random_similarity: float | None = None
    depends_on_model: bool | None = None


class MapExample(Record):
    image: str
    label: str
    predicted: str
    picture: str
    maps: dict[MapMethod, str]


class Attribution(Record):
    methods: tuple[MapMethodResult, ...]
    examples: tuple[MapExample, ...]
