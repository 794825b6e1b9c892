"""Calls the one tool of `consort mcp team.yaml`. The argument is the binary."""

import os
import sys

import anyio
from mcp import ClientSession, StdioServerParameters, stdio_client, types


async def main() -> None:
    server = StdioServerParameters(command=sys.argv[1], args=["mcp", "team.yaml"], env=dict(os.environ))
    async with stdio_client(server) as (reader, writer), ClientSession(reader, writer) as session:
        await session.initialize()
        (tool,) = (await session.list_tools()).tools
        (answer,) = (await session.call_tool(tool.name, {"task": "Refund A1"})).content
        assert isinstance(answer, types.TextContent)
        print(f"{tool.name}: {answer.text}")


anyio.run(main)
