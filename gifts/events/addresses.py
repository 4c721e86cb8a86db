"""Where a webhook may lead: to a public address over TLS, or into a network the operator names."""

import asyncio
import re
import socket
from concurrent.futures import Executor
from contextlib import suppress
from functools import partial
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

import httpx
from django.conf import settings

from gifts.inputs import invalid

# Each holds an IPv4 address, which a gateway on the way would unwrap.
_TRANSLATED = [ip_network(net) for net in ("::/96", "::ffff:0:0:0/96", "64:ff9b::/32", "2002::/16")]

URL_PATTERN = r"^https?://[!-~]+$(?!\n)"


def parsed(url: str) -> httpx.URL:
    try:
        address = httpx.URL(url)
        if re.match(URL_PATTERN, url) and address.host and 0 < (address.port or 1) < 2**16:
            address.raw_host.decode().encode("idna")
            return address
    except (httpx.InvalidURL, ValueError):
        pass
    raise invalid("This is not an http:// or https:// address.", "url")


def check(address: IPv4Address | IPv6Address, scheme: str) -> None:
    address = getattr(address, "ipv4_mapped", None) or address
    if any(address in ip_network(network) for network in settings.WEBHOOK_NETWORKS):
        return
    is_special = address.is_multicast or getattr(address, "is_site_local", False)
    if not address.is_global or is_special or any(address in network for network in _TRANSLATED):
        raise invalid(
            "This leads to a private address that is not in GIFTROOM_WEBHOOK_NETWORKS.", "url"
        )
    if scheme != "https":
        raise invalid("A public address must be https://.", "url")


async def resolve(url: httpx.URL, threads: Executor | None = None) -> list[str]:
    """The host's addresses, all checked. Connect to these: asking again could give others."""
    look_up = partial(socket.getaddrinfo, url.raw_host, None, type=socket.SOCK_STREAM)
    found = await asyncio.get_running_loop().run_in_executor(threads, look_up)
    addresses = [str(info[4][0]) for info in found]
    for address in addresses:
        check(ip_address(address), url.scheme)
    return addresses


async def vet(url: str) -> None:
    """For when it is saved. A name that does not resolve yet is checked at each delivery."""
    address = parsed(url)
    with suppress(OSError):
        await asyncio.wait_for(resolve(address), 1)
