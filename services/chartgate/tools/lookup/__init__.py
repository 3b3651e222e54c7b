"""Tools that look something up: a patient, or the text of a document."""

from chartgate.tools.lookup.documents import READ_DOCUMENT
from chartgate.tools.lookup.patients import FIND_PATIENT
from chartgate.tools.tool import Tool

TOOLS: tuple[Tool, ...] = (READ_DOCUMENT, FIND_PATIENT)
