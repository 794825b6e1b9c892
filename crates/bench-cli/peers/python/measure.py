"""What the Python drivers share. Each takes `WORKLOAD N DB` and prints what `consort-bench` does."""

import asyncio
import json
import re
import sys
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

WORKLOAD, N, DB = sys.argv[1], int(sys.argv[2]), sys.argv[3]
TRIAGE, BILLING, TECHNICAL = "Find out what the customer needs.", "Handle billing.", "Handle faults."
TASK = "Refund order A1."


@contextmanager
def measured() -> Iterator[None]:
    """Leaves out start-up and imports, which would otherwise be most of a peer's time."""
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    (peak,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    size = sum(file.stat().st_size for file in Path(DB).parent.glob(f"{Path(DB).name}*"))
    print(json.dumps({"wall_s": wall, "cpu_s": cpu, "rss_mb": int(peak) / 1024, "db_bytes": size}))


async def converse(answer: Callable[[str], Awaitable[str]]) -> None:
    """One conversation to warm up, and then N of them, ten at a time."""
    places = asyncio.Semaphore(10)

    async def one(number: int) -> None:
        async with places:
            assert "five days" in await answer(str(number))

    await one(N)
    with measured():
        await asyncio.gather(*map(one, range(N)))
