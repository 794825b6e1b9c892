"""An agent on the official A2A server. The arguments are its port, and `streaming` or `polling`.

It appends each message and each cancel to the file `calls`, and a task waits while the file `hold` exists.
"""

import asyncio
import sys
from pathlib import Path

import uvicorn
from a2a.helpers import new_task_from_user_message
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, AgentInterface, Part
from starlette.applications import Starlette

port, mode = int(sys.argv[1]), sys.argv[2]


def log_call(text: str) -> None:
    with Path("calls").open("a") as file:
        print(text, file=file)


class Executor(AgentExecutor):
    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        assert context.message and context.task_id and context.context_id
        text, updater = context.get_user_input(), TaskUpdater(event_queue, context.task_id, context.context_id)
        log_call(f"{text} {context.context_id}")
        if not context.current_task:
            await event_queue.enqueue_event(new_task_from_user_message(context.message))
        await updater.start_work()
        if text == "Ask":
            return await updater.requires_input(updater.new_agent_message([Part(text="Which order?")]))
        await updater.add_artifact([Part(text="Got ")], artifact_id="reply")
        while Path("hold").exists():
            await asyncio.sleep(0.02)
        await updater.add_artifact([Part(text=text)], artifact_id="reply", append=True, last_chunk=True)
        await updater.complete()

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        assert context.task_id and context.context_id
        log_call("cancel")
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


card = AgentCard(
    name="partner",
    description="Repeats a message.",
    version="1",
    supported_interfaces=[
        AgentInterface(url=f"http://127.0.0.1:{port}/rpc", protocol_binding="JSONRPC", protocol_version="1.0")
    ],
    capabilities=AgentCapabilities(streaming=mode == "streaming"),
)
handler = DefaultRequestHandler(agent_executor=Executor(), task_store=InMemoryTaskStore(), agent_card=card)
routes = create_agent_card_routes(card) + create_jsonrpc_routes(handler, "/rpc")
uvicorn.run(Starlette(routes=routes), host="127.0.0.1", port=port, log_level="warning")
