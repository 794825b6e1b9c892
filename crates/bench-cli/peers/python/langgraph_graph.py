"""`w2b` and `w2load` on LangGraph, with the channel that stores only what changed."""

import random
import sqlite3
import string
from typing import Annotated, Any, TypedDict

from langgraph.channels import DeltaChannel
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, StateGraph
from measure import DB, WORKLOAD, N, measured

random.seed(1)
WORDS = ["".join(random.choices(string.ascii_lowercase, k=random.randrange(2, 10))) for _ in range(4096)]
MESSAGES = [" ".join(random.choices(WORDS, k=400))[:1024] for _ in range(N)]


class Chat(TypedDict):
    count: int
    messages: Annotated[list[str], DeltaChannel(lambda old, writes: sum(writes, old))]


def speak(chat: Chat) -> Chat:
    return {"count": chat["count"] + 1, "messages": [MESSAGES[chat["count"]]]}


builder = StateGraph(Chat).set_entry_point("one")
for name, other in [("one", "two"), ("two", "one")]:
    builder.add_node(name, speak)
    builder.add_conditional_edges(name, lambda chat: chat["count"] < N, {True: other, False: END})

config: Any = {"recursion_limit": N + 9, "configurable": {"thread_id": "t"}}
with measured():
    connection = sqlite3.connect(DB, check_same_thread=False)
    graph = builder.compile(checkpointer=SqliteSaver(connection))
    chat = (
        graph.invoke({"count": 0}, config, durability="sync") if WORKLOAD == "w2b" else graph.get_state(config).values
    )
assert chat["messages"] == MESSAGES
connection.close()
