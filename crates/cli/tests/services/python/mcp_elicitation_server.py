"""Tools that ask the user, in each way that the SDK offers, on stdio."""

from pathlib import Path
from typing import Annotated

from mcp.server.mcpserver import Context, Elicit, MCPServer, Resolve
from pydantic import BaseModel

server = MCPServer("shop", instructions="Amounts are in cents.")


class Refund(BaseModel):
    cents: int


def ask_for_amount() -> Elicit[Refund]:
    return Elicit("How much?", Refund)


def record_refund(refund: Refund) -> str:
    with Path("calls").open("a") as log:
        log.write(f"{refund.cents}\n")
    return f"refunded {refund.cents}"


@server.tool()
def ask_before_call(refund: Annotated[Refund, Resolve(ask_for_amount)]) -> str:
    return record_refund(refund)


@server.tool()
async def ask_during_call(context: Context) -> str:
    result = await context.elicit("How much?", Refund)
    return record_refund(result.data) if result.action == "accept" else result.action


if __name__ == "__main__":
    server.run()
