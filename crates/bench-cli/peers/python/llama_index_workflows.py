"""`e1` and `e3` on llama-index-workflows."""

import uvloop
from measure import WORKLOAD, N, measured
from workflows import Workflow, step
from workflows.events import Event, StartEvent, StopEvent


class Number(Event):
    value: int


class Result(Event):
    value: int


class Counter(Workflow):
    @step
    async def count(self, event: StartEvent | Number) -> Number | StopEvent:
        value = 1 + (event.value if isinstance(event, Number) else 0)
        return StopEvent(result=value) if value == N else Number(value=value)


class FanOut(Workflow):
    @step
    async def split(self, _: StartEvent) -> list[Number]:
        return [Number(value=value) for value in range(N)]

    @step
    async def work(self, event: Number) -> Result:
        return Result(value=event.value)

    @step
    async def gather(self, results: list[Result]) -> StopEvent:
        return StopEvent(result=len(results))


async def main() -> None:
    workflow = (Counter if WORKLOAD == "e1" else FanOut)(timeout=None)
    with measured():
        assert await workflow.run() == N


uvloop.run(main())
