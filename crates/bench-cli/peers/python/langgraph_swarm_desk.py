"""The three-agent handoff on langgraph-swarm."""

import uvloop
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph_swarm import create_handoff_tool, create_swarm
from measure import BILLING, DB, TASK, TECHNICAL, TRIAGE, converse


async def refund(order: str) -> str:
    """Refund an order."""
    return "Refunded."


async def main() -> None:
    model = ChatOpenAI(model="desk")
    exits = [
        create_handoff_tool(agent_name=name, description=about)
        for name, about in [("billing", BILLING), ("technical", TECHNICAL)]
    ]
    agents = [
        create_agent(model, exits, system_prompt=TRIAGE, name="triage"),
        create_agent(model, [refund], system_prompt=BILLING, name="billing"),
        create_agent(model, [], system_prompt=TECHNICAL, name="technical"),
    ]
    async with AsyncSqliteSaver.from_conn_string(DB) as store:
        swarm = create_swarm(agents, default_active_agent="triage").compile(checkpointer=store)

        async def answer(thread: str) -> str:
            state = await swarm.ainvoke(
                {"messages": [("user", TASK)]}, {"configurable": {"thread_id": thread}}, durability="sync"
            )
            return str(state["messages"][-1].content)

        await converse(answer)


uvloop.run(main())
