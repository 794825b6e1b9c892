"""The official A2A client against a served team. The arguments are the origin and a phase of `protocols.rs`."""

import asyncio
import sys
import uuid

import httpx
from a2a.client import A2ACardResolver, A2AClientError, Client, ClientConfig, create_client
from a2a.types import (
    CancelTaskRequest,
    GetTaskRequest,
    Message,
    Part,
    Role,
    SendMessageRequest,
    StreamResponse,
    TaskState,
)
from a2a.utils.errors import TaskNotCancelableError

origin, phase = sys.argv[1:]


def create_request(text: str, task_id: str = "", message_id: str = "") -> SendMessageRequest:
    message_id = message_id or str(uuid.uuid4())
    message = Message(message_id=message_id, role=Role.ROLE_USER, parts=[Part(text=text)], task_id=task_id)
    return SendMessageRequest(message=message)


async def connect(is_streaming: bool) -> Client:
    http_client = httpx.AsyncClient(headers={"Authorization": "Bearer letmein"}, timeout=60, trust_env=False)
    card = await A2ACardResolver(http_client, f"{origin}/a2a/team").get_agent_card()
    assert card.security_schemes["bearer"].http_auth_security_scheme.scheme == "Bearer"
    # nginx replaces `Host` by default, so the card names the server behind it.
    card.supported_interfaces[0].url = f"{origin}/a2a/team"
    return await create_client(card, ClientConfig(streaming=is_streaming, httpx_client=http_client))


async def send_request(client: Client, request: SendMessageRequest) -> list[StreamResponse]:
    return [response async for response in client.send_message(request)]


async def check_stream(client: Client) -> None:
    first, *chunks, last = await send_request(client, create_request("Look"))
    texts = [(chunk.artifact_update.artifact.parts[0].text, chunk.artifact_update.append) for chunk in chunks]
    assert texts == [("One moment.", False), ("It is settled.", False), ("", True)], texts
    assert last.status_update.status.state == TaskState.TASK_STATE_COMPLETED
    assert (await client.get_task(GetTaskRequest(id=first.task.id))).artifacts[0].parts[0].text == "It is settled."
    try:
        await client.cancel_task(CancelTaskRequest(id=first.task.id))
    except TaskNotCancelableError:
        return
    raise AssertionError("a completed task was cancelled")


async def check_question(client: Client) -> None:
    (asked,) = await send_request(client, create_request("Refund"))
    assert asked.task.status.state == TaskState.TASK_STATE_INPUT_REQUIRED
    assert "A1" in asked.task.status.message.parts[0].text
    (answered,) = await send_request(client, create_request("yes", task_id=asked.task.id))
    assert (answered.task.id, answered.task.artifacts[0].parts[0].text) == (asked.task.id, "It is settled.")


async def check_cancel(client: Client) -> None:
    states = []
    async for response in client.send_message(create_request("Hang")):
        if response.HasField("artifact_update"):
            states.append(
                (await client.cancel_task(CancelTaskRequest(id=response.artifact_update.task_id))).status.state
            )
        elif response.HasField("status_update"):
            states.append(response.status_update.status.state)
    assert states == [TaskState.TASK_STATE_CANCELED] * 2, states


async def run_phase() -> None:
    client, crash_request = await connect(is_streaming=True), create_request("Crash", message_id="m1")
    if phase == "converse":
        await check_stream(client)
        await check_question(await connect(is_streaming=False))
        await check_cancel(client)
    elif phase == "crash":
        try:
            responses = await send_request(client, crash_request)
        except A2AClientError:
            return
        raise AssertionError(f"the stream ended without an error: {responses}")
    else:
        *_, chunk, last = await send_request(client, crash_request)
        assert chunk.artifact_update.artifact.parts[0].text == "It is settled."
        assert last.status_update.status.state == TaskState.TASK_STATE_COMPLETED


asyncio.run(run_phase())
