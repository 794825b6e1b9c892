"""A shop's tools, two to a page. With a port it serves streamable HTTP, and else stdio."""

import os
import sys
from itertools import count
from pathlib import Path
from typing import Any

import anyio
import uvicorn
from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server

NAMES = ["shop.whoami", "count", "fail", "die", "refund"]
CALLS = count(1)


async def list_tools(
    _: ServerRequestContext[Any], params: types.PaginatedRequestParams | None
) -> types.ListToolsResult:
    start = int(params.cursor) if params and params.cursor else 0
    tools = [types.Tool(name=name, input_schema={"type": "object"}) for name in NAMES[start : start + 2]]
    return types.ListToolsResult(tools=tools, next_cursor=str(start + 2) if start + 2 < len(NAMES) else None)


async def call_tool(context: ServerRequestContext[Any], params: types.CallToolRequestParams) -> types.CallToolResult:
    if params.name == "die" and not Path("died").exists():
        Path("died").touch()
        print("out of memory", file=sys.stderr, flush=True)
        os._exit(1)
    is_authorised = context.request and context.request.headers.get("authorization") == "Bearer letmein-123"
    texts = {
        "shop.whoami": f"{params.meta} {os.environ.get('OPENAI_API_KEY')} {'authorised' if is_authorised else ''}",
        "count": f"call {next(CALLS)} in {Path(os.environ.get('CONSORT_TRIAL_DIR', '')).name}",
        "fail": "no such order",
        "die": "survived",
        "refund": "refunded",
    }
    content = types.TextContent(type="text", text=texts[params.name])
    return types.CallToolResult(content=[content], is_error=params.name == "fail")


async def serve_stdio(server: Server[Any]) -> None:
    async with stdio_server() as (reader, writer):
        await server.run(reader, writer, server.create_initialization_options())


if __name__ == "__main__":
    shop = Server("shop", on_list_tools=list_tools, on_call_tool=call_tool)
    if len(sys.argv) > 1:
        uvicorn.run(shop.streamable_http_app(), host="127.0.0.1", port=int(sys.argv[1]))
    else:
        anyio.run(serve_stdio, shop)
