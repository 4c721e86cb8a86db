"""Assets live in the control database under their content's hash, so they never change."""

from hashlib import sha256
from typing import NamedTuple

from cachetools import LRUCache
from django.conf import settings
from django.db import DEFAULT_DB_ALIAS

from gifts.models import Asset
from wallet.online.batching import Batcher
from wallet.online.threads import threads_of

PATH = "/assets/"
MAX_REMEMBERED_BYTES = 128 * 2**20

CONTENT_TYPES = {
    "gif": "image/gif",
    "jpeg": "image/jpeg",
    "json": "application/json",
    "mp4": "video/mp4",
    "png": "image/png",
    "svg": "image/svg+xml",
    "svga": "application/octet-stream",
    "webp": "image/webp",
}


class File(NamedTuple):
    content: bytes
    extension: str

    @property
    def sha256(self) -> str:
        return sha256(self.content).hexdigest()


def save(file: File) -> str:
    """Returns the path under which it is served."""
    name = f"{file.sha256}.{file.extension}"
    if not Asset.objects.filter(name=name).exists():
        Asset(name=name, content=file.content).save()
    return PATH + name


def public_url(url: str) -> str:
    return settings.ASSET_ORIGIN + url if url.startswith(PATH) else url


_remembered: LRUCache[str, bytes] = LRUCache(MAX_REMEMBERED_BYTES, getsizeof=len)


async def content_of(name: str) -> bytes | None:
    return _remembered.get(name) or await _reads.submit(name)


async def _read(names: list[str]) -> list[bytes | None]:
    """One at a time, so a crowd reads a file once and takes one thread."""
    found = {}
    for name in set(names):
        found[name] = _remembered.get(name) or await threads_of(DEFAULT_DB_ALIAS).run(_fetch, name)
        if content := found[name]:
            _remembered[name] = content
    return [found[name] for name in names]


def _fetch(name: str) -> bytes | None:
    content = Asset.objects.filter(name=name).values_list("content", flat=True).first()
    return None if content is None else bytes(content)


_reads = Batcher(_read)
