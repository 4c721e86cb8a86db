"""Uploaded icons and effects."""

from http import HTTPStatus

from drf_spectacular.utils import extend_schema
from rest_framework.request import Request

from giftroom.api.access import ANYONE
from giftroom.api.answers import Answer
from giftroom.api.base import ApiView, not_found
from giftroom.api.schema import endpoint
from gifts.assets import store

_HEADERS = [
    (b"cache-control", b"public, max-age=31536000, immutable"),
    (b"content-security-policy", b"sandbox; default-src data:; style-src 'unsafe-inline'"),
    (b"x-content-type-options", b"nosniff"),
]


@extend_schema(exclude=True)
class AssetDetail(ApiView):
    @endpoint("get_asset", ANYONE, answers={200: None})
    async def get(self, request: Request, digest: str, extension: str) -> Answer:
        content = await store.content_of(f"{digest}.{extension}")
        if content is None:
            raise not_found("asset")
        content_type = (b"content-type", store.CONTENT_TYPES[extension].encode())
        return Answer(HTTPStatus.OK, content, [content_type, *_HEADERS], cacheable=True)
