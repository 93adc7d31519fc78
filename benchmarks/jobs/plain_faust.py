"""A plain Faust agent that only decodes. Prints its events per CPU second."""

import asyncio
import os
import sys
import time

import faust

MOST_EVENTS = 60_000  # its cost per event is constant, and high


async def main(broker, topic, events, folder):
    app = faust.App(f"{topic}-plain", broker=f"kafka://{broker}", datadir=folder, web_enabled=False)
    last = min(int(events), MOST_EVENTS)
    first = last // 20

    @app.agent(app.topic(topic, value_serializer="json"))
    async def decode(stream):
        async for number, _ in stream.enumerate(1):
            if number == first:
                started = time.process_time()
            elif number == last:
                print((last - first) / (time.process_time() - started), flush=True)
                os._exit(0)  # a Faust app takes long to stop

    await app.start()
    await asyncio.sleep(900)


asyncio.run(main(*sys.argv[1:]))
