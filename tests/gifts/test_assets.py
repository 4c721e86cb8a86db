import codecs
import json
import zlib
from contextlib import suppress
from hashlib import sha256

import pytest
from django.core.exceptions import ValidationError
from hypothesis import given
from hypothesis import strategies as st

from gifts.assets.effects import read_effect
from gifts.assets.images import read_icon
from gifts.assets.store import public_url
from tests import effects
from tests.client import eventually, unique


@pytest.mark.parametrize("name", effects.FILES)
def test_an_uploaded_effect_is_served_under_its_hash(platform, staff, name):
    filename, make = effects.FILES[name]
    gift = unique("gift")
    files = {"new_effect": (filename.upper(), make()), "new_icon": ("a.jpg", effects.png())}
    assert staff.add_gift(gift, **files).history

    [listed] = eventually(lambda: [g for g in platform.everything("gifts") if g["id"] == gift])
    effect = listed["effect"]
    served = platform.http.get(platform.stack["url"] + effect["url"])
    icon = platform.http.get(platform.stack["url"] + listed["icon_url"])

    assert (effect["format"], effect["duration_ms"]) == (name, 2000)
    assert sha256(served.content).hexdigest() == effect["sha256"]
    assert effect["sha256"] in effect["url"]
    assert "immutable" in served.headers["Cache-Control"]
    assert "sandbox" in served.headers["Content-Security-Policy"]
    assert served.headers["Access-Control-Allow-Origin"] == "*"
    assert (icon.headers["Content-Type"], icon.content) == ("image/png", effects.png())


def test_an_effect_of_the_largest_size_is_stored_and_a_larger_one_refused(platform, staff):
    gift = unique("gift")
    largest = (effects.vap() + b"\0\0\0\0free").ljust(8 * 2**20, b"\0")

    assert "8,192 KiB" in staff.add_gift(gift, new_effect=("a.mp4", largest + b"\0")).text
    assert staff.add_gift(gift, new_effect=("a.mp4", largest)).history
    url = f"{platform.stack['url']}/assets/{sha256(largest).hexdigest()}.mp4"
    assert platform.http.get(url).content == largest
    assert platform.http.get(url.replace(".mp4", ".png")).status_code == 404
    platform.put(f"gifts/{gift}", {"name": "x", "price": 1, "lane": "combo", "active": False})


def test_only_uploads_move_to_the_cdn(settings):
    settings.ASSET_ORIGIN = "https://cdn.example.com"
    assert public_url("/assets/a.png") == "https://cdn.example.com/assets/a.png"
    assert public_url("/static/a.png") == "/static/a.png"


def test_an_svg_needs_its_duration(staff):
    refused = staff.add_gift(unique(), duration_ms="", new_effect=("a.svg", effects.svg()))
    assert "Say how long" in refused.text


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: codecs.BOM_UTF8 + text.encode(),
        lambda text: text.encode("utf-16"),
        lambda text: json.dumps(json.loads(text), indent="\t").replace("\n", "\r\n").encode(),
    ],
)
def test_a_lottie_file_is_the_same_however_it_was_saved(saved):
    clean = effects.lottie()
    assert read_effect(saved(clean.decode()), "json") == read_effect(clean, "json")


@pytest.mark.parametrize(
    ("content", "extension", "cause"),
    [
        (effects.svga()[:-9], "svga", "cut short"),
        (b"PK\x03\x04", "svga", "SVGA 1"),
        (zlib.compress(bytes(40 * 2**20)), "svga", "unpacks to more than"),
        (effects.svga(frames=1000), "svga", "33333 ms"),
        (effects.lottie(assets=[{"p": "img_0.png"}]), "json", "needs the file 'img_0.png'"),
        (effects.lottie(fonts={"list": [{"fPath": "//a/b.js"}]}), "json", "needs the file"),
        (effects.lottie(fr=0), "json", r"\$.fr"),
        (effects.lottie(op=0), "json", "lasts 0 ms"),
        (b"[" * 100_000, "json", "not a valid Lottie"),
        (b"PK\x03\x04", "lottie", "dotLottie"),
        (effects.plain_video(), "mp4", "where its alpha is"),
        (effects.vap()[:2000], "mp4", "cut short"),
        (effects.vap().replace(b"avc1", b"hvc1"), "mp4", "H.265"),
        (effects.svg("<script/>"), "svg", "<script>"),
        (effects.svg('<g onload="x"/>'), "svg", "onload"),
        (effects.svg('<image href="photo.png"/>'), "svg", "links to photo.png"),
        (effects.png(), "png", "An effect is"),
    ],
    ids=range(17),
)
def test_a_file_that_would_not_play_is_refused_with_its_cause(content, extension, cause):
    with pytest.raises(ValidationError, match=cause):
        read_effect(content, extension)


@pytest.mark.parametrize("content", [effects.png()[:200], effects.png(1025), b"text"], ids=range(3))
def test_a_broken_or_huge_icon_is_refused(content):
    with pytest.raises(ValidationError):
        read_icon(content, "png")


@given(st.sampled_from(list(effects.FILES)), st.integers(0, 400), st.binary(max_size=4))
def test_a_damaged_file_is_read_or_refused_and_never_crashes(name, at, noise):
    filename, make = effects.FILES[name]
    content = zlib.decompress(make()) if name == "svga" else make()
    damaged = content[:at] + noise + content[at + 2 :]
    with suppress(ValidationError):
        packed = zlib.compress(damaged) if name == "svga" else damaged
        assert read_effect(packed, filename[2:]).format == name
