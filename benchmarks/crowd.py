"""Viewers in processes of their own, who note when each frame of gifts reaches them."""

import asyncio
import gc
import json
import multiprocessing
import time
from collections import defaultdict
from contextlib import contextmanager

import uvloop

from benchmarks.sockets import Socket, in_turns

# A process may have 20,000 files.
VIEWERS_PER_PROCESS = 17_000


class Received:
    """One frame, which many viewers get."""

    def __init__(self, payload):
        self.frame, self.times = json.loads(payload), []
        items = self.frame.get("events", []) + self.frame.get("summary", [])
        self.quantity = sum(item["quantity"] for item in items)


class Viewer(Socket):
    def __init__(self, section, url, token):
        self.section, self.url, self.token = section, url, token
        self.quantity, self.place, self.greeting = 0, None, None

    async def join(self, query=""):
        self.greeting = asyncio.get_running_loop().create_future()
        return await self.open(self.url + query, self.token)

    def hear(self, frame):
        if frame.startswith(b'{"type":"gifts"'):
            received = self.section.received.get(frame)
            if received is None:
                received = self.section.received[frame] = Received(frame)
            received.times.append(time.time())
            self.quantity += received.quantity
            self.place = received.frame
        elif frame.startswith(b'{"type":"hello"'):
            self.place = json.loads(frame)
            self.greeting.set_result(self.place)

    def connection_lost(self, error):
        super().connection_lost(error)
        self.section.drops += 1
        if not self.greeting.done():
            self.greeting.set_result(None)


class Section:
    """One process's viewers. `Crowd.ask` calls its coroutines."""

    def __init__(self, places):
        self.viewers = [Viewer(self, url, token) for url, token in places]
        self.received, self.drops = {}, 0

    async def join(self, is_greeted):
        async def join(viewer):
            assert await viewer.join()
            assert not is_greeted or await viewer.greeting, "a viewer was turned away"

        await in_turns(join, self.viewers)

    async def hang_up(self):
        for viewer in self.viewers:
            viewer.close()

    async def resume(self):
        """All at the same moment. Returns how many recovered, and how many had to try again."""
        self.drops = 0

        async def resume(viewer):
            query = "?epoch={epoch}&offset={offset}".format(**viewer.place)
            while True:
                if await viewer.join(query) and (hello := await viewer.greeting):
                    return hello["recovered"]
                await asyncio.sleep(0.5)

        return sum(await asyncio.gather(*map(resume, self.viewers))), self.drops

    async def count_having(self, quantity):
        return sum(viewer.quantity == quantity for viewer in self.viewers)

    async def count_drops(self):
        return self.drops

    async def arrivals(self):
        """By tier and tap, the seconds to each viewer. A tap's time is its `combo_id`."""
        delays = defaultdict(list)
        for received in self.received.values():
            for event in received.frame["events"]:
                tapped_s = int(event["combo_id"]) / 1e6
                delays[event["tier"], tapped_s] += [at - tapped_s for at in received.times]
        self.received = {}
        return delays


def _serve(pipe, places):
    async def answer():
        section = Section(places)
        while True:
            name, arguments = await asyncio.to_thread(pipe.recv)
            pipe.send(await getattr(section, name)(*arguments))

    gc.disable()
    uvloop.run(answer())


class Crowd:
    def __init__(self, pipes):
        self.pipes = pipes

    def ask(self, name, *arguments):
        for pipe in self.pipes:
            pipe.send((name, arguments))
        return [pipe.recv() for pipe in self.pipes]

    def arrivals(self):
        delays = defaultdict(list)
        for section in self.ask("arrivals"):
            for tap, seconds in section.items():
                delays[tap] += seconds
        return delays


@contextmanager
def watching(urls, tokens, *, is_greeted=True):
    places = list(zip(urls, tokens, strict=False))
    count = -(-len(places) // VIEWERS_PER_PROCESS)
    context, pipes, processes = multiprocessing.get_context("fork"), [], []
    try:
        for number in range(count):
            ours, theirs = context.Pipe()
            process = context.Process(target=_serve, args=(theirs, places[number::count]))
            process.start()
            theirs.close()
            pipes.append(ours)
            processes.append(process)
        crowd = Crowd(pipes)
        crowd.ask("join", is_greeted)
        yield crowd
    finally:
        for process in processes:
            process.kill()
            process.join()
