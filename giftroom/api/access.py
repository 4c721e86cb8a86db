"""Who is calling, and whether they may."""

from typing import Any, NamedTuple

from rest_framework.permissions import BasePermission

from gifts import api_keys, overlays, tokens
from gifts.api_keys import Scope
from gifts.models import ApiKey
from gifts.overlays import Overlay
from gifts.tokens import Viewer

Caller = Viewer | ApiKey | Overlay


class Access(NamedTuple):
    viewers: bool = False
    servers: bool = False
    scope: Scope | None = None
    overlays: bool = False

    @property
    def is_public(self) -> bool:
        return not self.viewers and not self.servers

    def __str__(self) -> str:
        key = f"an API key with the scope `{self.scope}`" if self.scope else "an API key"
        return " or ".join(["a viewer's token"] * self.viewers + [key] * self.servers)


ANYONE = Access()
ANY_CALLER = Access(viewers=True, servers=True, overlays=True)
VIEWER = Access(viewers=True)


def server(scope: Scope) -> Access:
    return Access(servers=True, scope=scope)


def viewer_or_server(scope: Scope) -> Access:
    return Access(viewers=True, servers=True, scope=scope)


async def authenticate(authorization: bytes) -> Caller:
    credential = tokens.bearer_in(authorization)
    if credential.startswith(tokens.API_KEY_PREFIX):
        return await api_keys.server_from(credential)
    if credential.startswith(overlays.KEY_PREFIX):
        return await overlays.overlay_from(credential)
    return tokens.viewer_from(credential)


class HasAccess(BasePermission):
    def has_permission(self, request: Any, view: Any) -> bool:
        access: Access = view.access
        caller = view.caller
        if isinstance(caller, Viewer):
            return access.viewers
        if isinstance(caller, Overlay):
            return access.overlays
        return access.servers and (access.scope is None or access.scope in caller.scopes)
