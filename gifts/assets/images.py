"""Checks an icon, or the SVG of an effect."""

from io import BytesIO
from xml.etree import ElementTree

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _
from PIL import Image

from gifts.assets.store import File

MAX_ICON_BYTES = 2**19
MAX_ICON_PIXELS = 1024

_SVG = "{http://www.w3.org/2000/svg}"


def read_icon(content: bytes, extension: str) -> File:
    if extension == "svg":
        return read_svg(content)
    try:
        with Image.open(BytesIO(content), formats=("PNG", "WEBP", "GIF", "JPEG")) as image:
            if max(image.size) > MAX_ICON_PIXELS:
                raise ValidationError(
                    _("An icon may be %s pixels wide and high.") % MAX_ICON_PIXELS
                )
            image.load()
            # Phones save a JPEG with a depth map as MPO.
            return File(content, str(image.format).lower().replace("mpo", "jpeg"))
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
        raise ValidationError(_("This is not a whole PNG, WebP, GIF, JPEG or SVG image.")) from None


def read_svg(content: bytes) -> File:
    try:
        root = ElementTree.fromstring(content)  # noqa: S314 (expat limits what entities expand to)
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise ValidationError(_("This is not valid SVG: %s.") % error) from None
    if root.tag != f"{_SVG}svg":
        raise ValidationError(
            _("An SVG file begins with %s.") % '<svg xmlns="http://www.w3.org/2000/svg">'
        )
    for element in root.iter():
        _expect_only_a_picture(element)
    return File(content, "svg")


def _expect_only_a_picture(element: ElementTree.Element) -> None:
    tag = element.tag.rpartition("}")[2]
    if tag in ("script", "foreignObject"):
        raise ValidationError(_("An SVG must not contain <%s>. Export it as a plain SVG.") % tag)
    for qualified_name, value in element.attrib.items():
        name = qualified_name.rpartition("}")[2]
        if name.startswith("on"):
            raise ValidationError(_("An SVG must not contain a script, and `%s` is one.") % name)
        if name == "href" and not value.startswith(("#", "data:image/")):
            raise ValidationError(_("This SVG links to %s. Embed that, or remove it.") % value[:80])
