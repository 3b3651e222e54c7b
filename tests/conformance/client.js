// Uses the gateway through the TypeScript SDK, and prints what it got.
// Arguments: the SDK (1, or the era for version 2), then a URL or a command.
const [sdk, target, ...args] = process.argv.slice(2);

const { Client, StreamableHTTPClientTransport, StdioClientTransport } =
  sdk === "1"
    ? {
        ...(await import("@modelcontextprotocol/sdk/client/index.js")),
        ...(await import("@modelcontextprotocol/sdk/client/streamableHttp.js")),
        ...(await import("@modelcontextprotocol/sdk/client/stdio.js")),
      }
    : { ...(await import("@modelcontextprotocol/client")), ...(await import("@modelcontextprotocol/client/stdio")) };

const mode = sdk === "modern" ? { pin: "2026-07-28" } : "legacy";
const client = new Client({ name: "typescript", version: "1" }, { versionNegotiation: { mode } });
const headers = { Authorization: `Bearer ${process.env.CHARTGATE_TOKEN}` };
await client.connect(
  target.startsWith("http://")
    ? new StreamableHTTPClientTransport(new URL(target), { requestInit: { headers } })
    : new StdioClientTransport({ command: target, args, env: process.env }),
);

// Once it has the list, the SDK checks each result against the tool's output schema.
const { tools } = await client.listTools();
const read = (id) => client.callTool({ name: "fhir_read", arguments: { resource_type: "Observation", id } });
const { resources } = await client.listResources();
const got = {
  tools: tools.map((tool) => tool.name),
  found: await read("o1"),
  missing: await read("o2"),
  resources: await Promise.all(resources.map(({ uri }) => client.readResource({ uri }))),
  prompts: (await client.listPrompts()).prompts,
};
await client.close();
console.log(JSON.stringify(got));
