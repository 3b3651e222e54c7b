from chartgate.tools.aggregation.aggregate import AGGREGATE
from chartgate.tools.tool import Tool

TOOLS: tuple[Tool, ...] = (AGGREGATE,)
