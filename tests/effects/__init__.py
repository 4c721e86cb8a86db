"""An effect in each format: an opaque ball in the middle of a transparent square, for 2 s.

ball.mp4 has the colour on its left half and the alpha on its right:
    ffmpeg -f lavfi -i "color=black:s=640x320:r=30:d=2,format=rgb24,geq=\
r='255*lt(hypot(mod(X,320)-160,Y-160),60+T*20)':\
g='255*gte(X,320)*lt(hypot(X-480,Y-160),60+T*20)':\
b='255*gte(X,320)*lt(hypot(X-480,Y-160),60+T*20)'" -pix_fmt yuv420p -crf 36 ball.mp4
"""

import json
import struct
import zlib
from io import BytesIO
from pathlib import Path

from PIL import Image, ImageDraw

SIDE, FPS, FRAMES = 320, 30, 60
RED = (255, 0, 0)


def png(side=128):
    image = Image.new("RGBA", (side, side))
    ImageDraw.Draw(image).ellipse((0, 0, side, side), RED)
    image.save(content := BytesIO(), "PNG")
    return content.getvalue()


def svg(extra=""):
    grow = '<animate attributeName="r" to="100" dur="2s" fill="freeze"/>'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {SIDE} {SIDE}">'
        f'<circle cx="160" cy="160" r="60" fill="red">{grow}</circle>{extra}</svg>'
    ).encode()


def lottie(**changes):
    def fixed(value):
        return {"a": 0, "k": value}

    ease = {"i": {"x": [1], "y": [1]}, "o": {"x": [0], "y": [0]}}
    grow = {"a": 1, "k": [{"t": 0, "s": [60, 60, 100], **ease}, {"t": FRAMES, "s": [100] * 3}]}
    place = {"o": fixed(100), "r": fixed(0), "p": fixed([160, 160, 0]), "a": fixed([0, 0, 0])}
    shapes = [
        {"ty": "el", "d": 1, "p": fixed([0, 0]), "s": fixed([200, 200])},
        {"ty": "fl", "c": fixed([1, 0, 0, 1]), "o": fixed(100)},
    ]
    time = {"ip": 0, "op": FRAMES}
    layer = {"ty": 4, "ind": 1, "st": 0, "sr": 1, "ks": {**place, "s": grow}, "shapes": shapes}
    movie = {"v": "5.7.0", "nm": "红球", "fr": FPS, "w": SIDE, "h": SIDE, "assets": [], **time}
    return json.dumps({**movie, "layers": [layer | time], **changes}, ensure_ascii=False).encode()


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _message(*fields):
    """Protobuf, from pairs of a field's number and its value."""
    encoded = b""
    for number, value in fields:
        if isinstance(value, float):
            encoded += _varint(number << 3 | 5) + struct.pack("<f", value)
        elif isinstance(value, int):
            encoded += _varint(number << 3) + _varint(value)
        else:
            encoded += _varint(number << 3 | 2) + _varint(len(value)) + value
    return encoded


def svga(frames=FRAMES):
    def frame(number):
        side = 120.0 + number
        corner = (SIDE - side) / 2
        transform = _message((1, 1.0), (4, 1.0), (5, corner), (6, corner))
        return _message((1, 1.0), (2, _message((3, side), (4, side))), (3, transform))

    parameters = _message((1, float(SIDE)), (2, float(SIDE)), (3, FPS), (4, frames))
    sprite = _message((1, b"ball"), *((2, frame(number)) for number in range(frames)))
    images = _message((1, b"ball"), (2, png()))
    return zlib.compress(_message((1, b"2.0"), (2, parameters), (3, images), (4, sprite)))


def plain_video():
    return (Path(__file__).parent / "ball.mp4").read_bytes()


def vap():
    info = {"v": 2, "f": FRAMES, "fps": FPS, "w": SIDE, "h": SIDE, "videoW": 640, "videoH": SIDE}
    info |= {"rgbFrame": [0, 0, SIDE, SIDE], "aFrame": [SIDE, 0, SIDE, SIDE]}
    config = json.dumps({"info": info}).encode()
    return plain_video() + struct.pack(">I4s", len(config) + 8, b"vapc") + config


FILES = {
    "svga": ("a.svga", svga),
    "lottie": ("a.json", lottie),
    "vap": ("a.mp4", vap),
    "svg": ("a.svg", svg),
}
