"""The sandbox's SMART authorization server. It asks for no password: whoever opens the page picks a patient."""

from chartgate_sandbox.smart.options import (
    CLIENT_ID,
    LOGIN_REDIRECT,
    Approval,
    RegisteredClient,
    SmartOptions,
)
from chartgate_sandbox.smart.visitor import approve

__all__ = ["CLIENT_ID", "LOGIN_REDIRECT", "Approval", "RegisteredClient", "SmartOptions", "approve"]
