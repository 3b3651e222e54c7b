"""MCP over standard input and output."""

from mcp.server.stdio import stdio_server

from chartgate.identity.grant import Grant
from chartgate.server.pipeline import Pipeline
from chartgate.server.protocol import mcp_server


async def serve_stdio(pipeline: Pipeline, grant: Grant) -> None:
    """Serve until stdin ends. Meanwhile the SDK diverts stray output away from stdout."""
    server = mcp_server(pipeline, grant)
    async with stdio_server() as (reading, writing):
        await server.run(reading, writing, server.create_initialization_options())
