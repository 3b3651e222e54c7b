from chartgate.tools.tool import Tool

TOOLS: tuple[Tool, ...] = ()
