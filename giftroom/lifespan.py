"""What a web process does before its first request and after its last."""

import asyncio
import gc
import sys

from giftroom.api.handler import Receive, Send
from gifts import room_log
from gifts.directory import directory
from ops.load.pulse import report_pulse
from playback import background
from playback.hub import hub
from wallet.online.deadline import enforce_deadlines
from wallet.online.link import connected


async def lifespan(receive: Receive, send: Send) -> None:
    await receive()
    duties = (directory.follow(), hub.run(), enforce_deadlines(), report_pulse())
    loops = [*map(asyncio.create_task, duties)]
    async with connected():
        _tune_interpreter()
        await send({"type": "lifespan.startup.complete"})
        await receive()
        # uvicorn does not wait for sends over a socket. One cut short might be charged, unplayed.
        await background.finish(patience_s=2)
        await room_log.writer.finish(patience_s=2)
    for loop in loops:
        loop.cancel()
    await send({"type": "lifespan.shutdown.complete"})


def _tune_interpreter() -> None:
    # Requests in flight would set off collections that find nothing, and each walks the caches.
    gc.freeze()
    # Sockets leave the young generations soon, so that no pause has to walk thousands of them.
    gc.set_threshold(30_000, 0, 200)
    # A database thread needs the interpreter back after every statement.
    sys.setswitchinterval(0.001)
