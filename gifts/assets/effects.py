"""Checks an uploaded effect, and reads its duration."""

import json
import struct
import zlib
from collections.abc import Callable, Iterator
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _
from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet
from msgspec import Meta

from gifts.assets.images import read_svg
from gifts.assets.store import File

Format = Literal["svga", "lottie", "vap", "svg"]

MAX_BYTES = 8 * 2**20
MAX_UNPACKED_BYTES = 32 * 2**20
MAX_DURATION_MS = 30_000
MAX_PIXELS = 4096

_ZIP = b"PK\x03\x04"
_UNREADABLE = (
    ValueError,
    RecursionError,
    msgspec.DecodeError,
    DecodeError,
    struct.error,
    zlib.error,
)

Pixels = Annotated[float, Meta(gt=0, le=MAX_PIXELS)]
Rate = Annotated[float, Meta(ge=1, le=240)]
Frame = Annotated[float, Meta(ge=-(10**6), le=10**6)]
Box = tuple[float, float, float, float]


class Effect(NamedTuple):
    file: File
    format: Format
    duration_ms: int | None  # an SVG does not state its own


def read_effect(content: bytes, extension: str) -> Effect:
    if extension == "lottie":
        raise ValidationError(_("This is a dotLottie archive. Export it as Lottie JSON."))
    if extension not in _READERS:
        raise ValidationError(_("An effect is a .svga, a Lottie .json, a VAP .mp4 or a .svg file."))
    name, read = _READERS[extension]
    try:
        effect = read(content)
    except _UNREADABLE as error:
        raise ValidationError(_("This is not a valid %s file:") % name + f" {error}") from None
    if effect.duration_ms is not None and not 0 < effect.duration_ms <= MAX_DURATION_MS:
        raise ValidationError(
            _("It lasts %(ms)s ms, and an effect may last 1 to %(most)s ms."),
            params={"ms": effect.duration_ms, "most": MAX_DURATION_MS},
        )
    return effect


class _LottieImage(msgspec.Struct):
    p: str = "data:"  # a precomposition has none


class _LottieFont(msgspec.Struct, rename="camel"):
    f_path: str = ""


class _Lottie(msgspec.Struct):
    w: Pixels
    h: Pixels
    fr: Rate
    ip: Frame
    op: Frame
    layers: Annotated[list[dict[str, Any]], Meta(min_length=1)]
    assets: list[_LottieImage] = []
    fonts: dict[str, list[_LottieFont]] = {}


def _read_lottie(content: bytes) -> Effect:
    document = json.loads(content)
    lottie = msgspec.convert(document, _Lottie)
    linked = [image.p for image in lottie.assets if not image.p.startswith("data:")]
    linked += [font.f_path for font in lottie.fonts.get("list", []) if font.f_path]
    if linked:
        raise ValidationError(
            _("It needs the file %s. Export it with images and glyphs included.")
            % ascii(linked[0][:80])
        )
    compact = json.dumps(document, separators=(",", ":"), allow_nan=False).encode()
    if len(compact) > MAX_BYTES:
        raise ValidationError(_("As plain JSON it has more than %s bytes.") % MAX_BYTES)
    return Effect(File(compact, "json"), "lottie", _duration_ms(lottie.op - lottie.ip, lottie.fr))


class _SvgaParameters(msgspec.Struct):
    width: Pixels
    height: Pixels
    fps: Rate
    frames: Frame


def _read_svga(content: bytes) -> Effect:
    """SVGA 2 is a deflated protobuf message, whose field 2 has the parameters and 4 the sprites."""
    if content.startswith(_ZIP):
        raise ValidationError(_("This is SVGA 1, which browsers do not play. Export it as SVGA 2."))
    unpacker = zlib.decompressobj()
    movie = unpacker.decompress(content, MAX_UNPACKED_BYTES)
    if not unpacker.eof:
        raise ValueError(f"it is cut short, or unpacks to more than {MAX_UNPACKED_BYTES} bytes.")
    fields = _protobuf_fields(movie)
    if not isinstance(fields.get(2), bytes) or 4 not in fields:
        raise ValueError("it has no parameters or no sprites.")
    stated = _protobuf_fields(fields[2])
    width, height = struct.unpack("<ff", struct.pack("<II", stated.get(1), stated.get(2)))
    values = {"width": width, "height": height, "fps": stated.get(3), "frames": stated.get(4)}
    svga = msgspec.convert(values, _SvgaParameters)
    return Effect(File(content, "svga"), "svga", _duration_ms(svga.frames, svga.fps))


def _protobuf_fields(message: bytes) -> dict[int, Any]:
    fields: Any = UnknownFieldSet(Empty.FromString(message))
    return {field.field_number: field.data for field in fields}


class _VapInfo(msgspec.Struct, rename="camel"):
    f: Frame
    fps: Rate
    w: Pixels
    h: Pixels
    video_w: Pixels
    video_h: Pixels
    rgb_frame: Box
    a_frame: Box


class _VapConfig(msgspec.Struct):
    info: _VapInfo


def _read_vap(content: bytes) -> Effect:
    boxes = dict(_mp4_boxes(memoryview(content)))
    if b"moov" not in boxes or b"mdat" not in boxes:
        raise ValueError("it holds no MP4 video.")
    if b"vapc" not in boxes:
        raise ValidationError(
            _("This video does not say where its alpha is. Make it with VapTool.")
        )
    if any(codec in bytes(boxes[b"moov"]) for codec in (b"hvc1", b"hev1")):
        raise ValidationError(_("Many browsers cannot play H.265. Export it as H.264."))
    info = msgspec.json.decode(boxes[b"vapc"], type=_VapConfig).info
    return Effect(File(content, "mp4"), "vap", _duration_ms(info.f, info.fps))


def _mp4_boxes(rest: memoryview) -> Iterator[tuple[bytes, memoryview]]:
    while rest:
        size, kind = struct.unpack_from(">I4s", rest)
        if size == 1:
            [size] = struct.unpack_from(">Q", rest, 8)
        size = size or len(rest)
        if not 8 <= size <= len(rest):
            raise ValueError("it is cut short, or is not an MP4 file.")
        yield kind, rest[8:size]
        rest = rest[size:]


def _duration_ms(frames: float, per_second: float) -> int:
    return round(1000 * frames / per_second)


_READERS: dict[str, tuple[str, Callable[[bytes], Effect]]] = {
    "json": ("Lottie", _read_lottie),
    "mp4": ("VAP", _read_vap),
    "svg": ("SVG", lambda content: Effect(read_svg(content), "svg", None)),
    "svga": ("SVGA", _read_svga),
}
