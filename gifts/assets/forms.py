"""The admin's form for a gift, with its icon and its effect."""

from collections.abc import Callable
from pathlib import PurePath
from typing import Any

from django import forms
from django.core.files.uploadedfile import UploadedFile
from django.utils.translation import gettext_lazy as _

from gifts.assets import effects, images, store
from gifts.models import Gift


class AssetField(forms.FileField):
    """Its value is what `read` makes of the upload's content and extension."""

    def __init__(self, read: Callable[[bytes, str], object], max_bytes: int, **options: Any):
        super().__init__(required=False, **options)
        self.read = read
        self.max_bytes = max_bytes

    def clean(self, data: Any, initial: Any = None) -> object:
        upload: UploadedFile[bytes] | None = super().clean(data, initial)
        if not upload:
            return None
        if (upload.size or 0) > self.max_bytes:
            raise forms.ValidationError(
                _("The file may have %s KiB.") % f"{self.max_bytes // 1024:,}"
            )
        return self.read(upload.read(), PurePath(upload.name or "").suffix[1:].lower())


class GiftForm(forms.ModelForm[Gift]):
    new_icon = AssetField(
        images.read_icon,
        images.MAX_ICON_BYTES,
        label=_("New icon"),
        help_text=_("PNG, WebP, GIF, JPEG or SVG."),
    )
    new_effect = AssetField(
        effects.read_effect,
        effects.MAX_BYTES,
        label=_("New effect"),
        help_text=_("SVGA, Lottie JSON, VAP video or animated SVG, for the full-screen lane."),
    )
    duration_ms = forms.IntegerField(
        label=_("Duration in ms"),
        required=False,
        min_value=1,
        max_value=effects.MAX_DURATION_MS,
        help_text=_("Needed with a new SVG. The other formats state their own."),
    )
    remove_effect = forms.BooleanField(label=_("Remove effect"), required=False)

    def clean(self) -> dict[str, Any]:
        data = self.cleaned_data
        super().clean()
        effect: effects.Effect | None = data.get("new_effect")
        if effect and not (effect.duration_ms or data.get("duration_ms")):
            self.add_error("duration_ms", _("Say how long this SVG plays, and choose it again."))
        if effect and data.get("remove_effect"):
            self.add_error("remove_effect", _("Either upload a new effect, or remove the effect."))
        return data

    def save(self, commit: bool = True) -> Gift:
        data, gift = self.cleaned_data, self.instance
        if data["new_icon"]:
            gift.icon_url = store.save(data["new_icon"])
        if data["remove_effect"]:
            gift.effect = None
        if effect := data["new_effect"]:
            gift.effect = {
                "url": store.save(effect.file),
                "format": effect.format,
                "sha256": effect.file.sha256,
                "duration_ms": effect.duration_ms or data["duration_ms"],
            }
        return super().save(commit)
