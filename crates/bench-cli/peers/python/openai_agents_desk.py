"""The three-agent handoff, and the same agents under a supervisor, on the OpenAI Agents SDK."""

import uvloop
from agents import Agent, Runner, SQLiteSession, function_tool, set_default_openai_api, set_tracing_disabled
from measure import BILLING, DB, TASK, TECHNICAL, TRIAGE, WORKLOAD, converse

set_tracing_disabled(True)
set_default_openai_api("chat_completions")


@function_tool
async def refund(order: str) -> str:
    """Refund an order."""
    return "Refunded."


specialists = [
    Agent(name="billing", model="desk", instructions=BILLING, handoff_description=BILLING, tools=[refund]),
    Agent(name="technical", model="desk", instructions=TECHNICAL, handoff_description=TECHNICAL),
]
tools = [agent.as_tool(f"ask_{agent.name}", agent.handoff_description) for agent in specialists]
team = {"tools": tools} if WORKLOAD == "supervisor" else {"handoffs": specialists}
triage = Agent(name="triage", model="desk", instructions=TRIAGE, **team)


async def answer(thread: str) -> str:
    session = SQLiteSession(thread, DB)
    result = await Runner.run(triage, TASK, session=session)
    session.close()
    return str(result.final_output)


uvloop.run(converse(answer))
