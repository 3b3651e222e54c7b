"""What MCP hosts do to sign in: by the SDK's own OAuth client, or by hand."""

import socket
from contextlib import asynccontextmanager

import aiohttp
import httpx2
from mcp import Client
from mcp.client.auth import OAuthClientProvider
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.auth import AuthorizationCodeResult, OAuthClientMetadata
from yarl import URL

from chartgate import Gateway
from tests.harness import Agent


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@asynccontextmanager
async def public_gateway(settings, port=None, **changes):
    """Yield the URL of /mcp on a gateway that has no token or patient of its own."""
    port = port or free_port()
    usual = {"public_url": f"http://127.0.0.1:{port}", "token": "", "patient": ""}
    async with Gateway(settings(**usual | changes)) as gateway, gateway.serve_http(port=port) as url:
        yield url


async def knock(url, token=None):
    """The response to a listing of tools."""
    headers = {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": "2025-11-25"}
    headers |= {"Authorization": f"Bearer {token}"} if token else {}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    async with aiohttp.request("POST", url, json=message, headers=headers) as response:
        await response.read()
        return response


async def status(url, token):
    return (await knock(url, token)).status


class Storage:
    tokens = client = None

    async def get_tokens(self):
        return self.tokens

    async def set_tokens(self, tokens):
        self.tokens = tokens

    async def get_client_info(self):
        return self.client

    async def set_client_info(self, client):
        self.client = client


@asynccontextmanager
async def sdk_agent(url, browse, redirect_uri, storage=None, name="Test host", **options):
    """`browse` takes the authorization URL, and returns the URL at which the browser ends up."""
    arrived = {}

    async def redirect(authorization_url):
        arrived.update(URL(await browse(authorization_url)).query)

    async def callback():
        return AuthorizationCodeResult(**arrived)

    metadata = OAuthClientMetadata(
        client_name=name, redirect_uris=[redirect_uri], token_endpoint_auth_method="none"
    )
    auth = OAuthClientProvider(url, metadata, storage or Storage(), redirect, callback, **options)
    async with (
        httpx2.AsyncClient(auth=auth, trust_env=False, timeout=30) as http,
        Client(streamable_http_client(url, http_client=http)) as client,
    ):
        yield Agent(client)
