"""Clinical answers in one call."""

from chartgate.tools.overview.codes import CODES
from chartgate.tools.overview.lists import LISTS
from chartgate.tools.overview.summary import SUMMARY
from chartgate.tools.overview.trend import TREND
from chartgate.tools.tool import Tool

TOOLS: tuple[Tool, ...] = (SUMMARY, *LISTS, TREND, CODES)
