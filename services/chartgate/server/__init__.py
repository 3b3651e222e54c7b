"""MCP over aiohttp and stdio, and the pipeline that every call goes through."""
