"""The MCP server. The SDK owns the protocol; this hands its requests to the pipeline."""

from importlib.metadata import version
from typing import Any

import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server

from chartgate.chart.refusals import not_found
from chartgate.fhir.exact_json import Json
from chartgate.identity.grant import Grant
from chartgate.server import completions, prompts, resources
from chartgate.server.pipeline import Pipeline, Reply, Request
from chartgate.server.splice import SCOPE_KEY, Splicer
from chartgate.server.tool_calls import CallTool
from chartgate.settings import MIN_RESULT_BYTES, Settings
from chartgate.tools.arguments import input_schema
from chartgate.tools.catalog import INSTRUCTIONS
from chartgate.tools.results import OUTPUT_SCHEMA, failure
from chartgate.tools.tool import Tool

Context = ServerRequestContext[Any, Any]
# Where the HTTP layer puts the caller's grant in the ASGI scope.
GRANT_KEY = "chartgate.grant"


def mcp_server(
    pipeline: Pipeline, local_grant: Grant | None = None, local_splicer: Splicer | None = None
) -> Server[Any]:
    """The `local_` arguments are for a transport without HTTP requests, such as stdio."""

    def grant_of(context: Context) -> Grant:
        grant: Grant = local_grant or context.request.scope[GRANT_KEY]  # type: ignore[union-attr]
        return grant

    async def list_tools(context: Context, _: object) -> types.ListToolsResult:
        grant = grant_of(context)
        return types.ListToolsResult(
            tools=[
                _listing(tool, grant, pipeline.settings) for tool in (await pipeline.tools(grant)).values()
            ]
        )

    async def call_tool(context: Context, params: types.CallToolRequestParams) -> Any:
        request = Request(grant_of(context), params.name, params.arguments or {}, _client_name(context))
        if context.meta and "progress_token" in context.meta:
            request.ledger.on_progress = context.session.report_progress
        reply = await pipeline.call(request)
        splicer = context.request.scope.get(SCOPE_KEY) if context.request else local_splicer
        text, structured = splicer.stand_ins(reply) if splicer else (reply.text.decode(), reply.body)
        return {
            "content": [{"type": "text", "text": text}],
            "structuredContent": structured,
            "isError": reply.is_error,
            "resultType": "complete",
        }

    def tools_for(context: Context) -> CallTool:
        grant, client = grant_of(context), _client_name(context)
        return lambda tool, arguments: pipeline.call(Request(grant, tool, arguments, client))

    async def list_resources(context: Context, _: object) -> types.ListResourcesResult:
        grant = grant_of(context)
        tools, listed = await pipeline.tools(grant), resources.listed(grant).resources
        return types.ListResourcesResult(resources=[r for r in listed if _rests_on(r.name) in tools])

    async def list_templates(context: Context, _: object) -> types.ListResourceTemplatesResult:
        grant = grant_of(context)
        tools, listed = await pipeline.tools(grant), []
        if "fhir_capabilities" in tools:
            listed = (await resources.templates(grant, tools_for(context))).resource_templates
        return types.ListResourceTemplatesResult(
            resource_templates=[template for template in listed if _rests_on(template.name) in tools]
        )

    async def read_resource(
        context: Context, params: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        async def call(tool: str, arguments: Json) -> Reply:
            reply = await tools_for(context)(tool, arguments)
            hidden = reply.is_error and reply.body["error"]["code"] == "unknown_tool"
            return Reply.of(failure(not_found())) if hidden else reply

        return await resources.read(params.uri, grant_of(context), call, context.protocol_version)

    async def list_prompts(context: Context, _: object) -> types.ListPromptsResult:
        grant = grant_of(context)
        return prompts.listed(grant, await pipeline.tools(grant))

    async def get_prompt(context: Context, params: types.GetPromptRequestParams) -> types.GetPromptResult:
        grant = grant_of(context)
        return prompts.get(params.name, params.arguments or {}, grant, await pipeline.tools(grant))

    async def complete(context: Context, params: types.CompleteRequestParams) -> types.CompleteResult:
        return await completions.complete(params, grant_of(context), tools_for(context))

    server: Server[Any] = Server(
        "chartgate",
        version=version("chartgate"),
        instructions=INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_list_resources=list_resources,
        on_list_resource_templates=list_templates,
        on_read_resource=read_resource,
        on_list_prompts=list_prompts,
        on_get_prompt=get_prompt,
        on_completion=complete,
        # No argument travels in a header. Without this, the SDK lists the tools on every call to find out.
        get_tool_input_schema=lambda _: None,
    )
    server.extensions[resources.APPS_EXTENSION] = {"mimeTypes": [resources.APP_TYPE]}
    # The SDK's tracing would hand errors and resource URIs to any exporter in the process.
    server.middleware.clear()
    return server


def _rests_on(resource: str) -> str:
    return {"summary": "get_patient_summary", "trend_chart": "get_observation_trend"}.get(
        resource, "fhir_read"
    )


def _listing(tool: Tool, grant: Grant, settings: Settings) -> types.Tool:
    schema = input_schema(tool.arguments)
    properties, required = dict(schema["properties"]), list(schema["required"])
    if grant.access == "clinician" and tool.needs_patient:
        properties = {"patient": {"type": "string", "description": "The Patient's id"}, **properties}
        required.insert(0, "patient")
    properties["max_bytes"] = {"type": "integer", "minimum": MIN_RESULT_BYTES, "maximum": settings.max_bytes}
    return types.Tool(
        name=tool.name,
        description=tool.description,
        input_schema={"type": "object", "properties": properties}
        | ({"required": required} if required else {}),
        output_schema=OUTPUT_SCHEMA,
        _meta=tool.meta,
        annotations=types.ToolAnnotations(read_only_hint=True, open_world_hint=False),
    )


def _client_name(context: Context) -> str:
    if params := context.session.client_params:
        return f"{params.client_info.name} {params.client_info.version}"
    # A stateless request of a handshake revision does not say who sent it.
    return str(context.request.headers.get("user-agent", "unknown")) if context.request else "unknown"
