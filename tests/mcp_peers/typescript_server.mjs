// Serves a catalog in both revisions. Arguments: the catalog's file, and `sse` or `json`.

import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { toNodeHandler } from "@modelcontextprotocol/node";
import {
  createMcpHandler,
  inputRequired,
  isLegacyRequest,
  Server,
  WebStandardStreamableHTTPServerTransport,
} from "@modelcontextprotocol/server";

const catalog = JSON.parse(readFileSync(process.argv[2], "utf8"));
const framing = process.argv[3];
const streams = framing === "sse";
const gates = new Map();
const sessions = new Map();

function gate(ticket) {
  if (!gates.has(ticket)) {
    const made = {};
    made.released = new Promise((resolve) => (made.release = resolve));
    gates.set(ticket, made);
  }
  return gates.get(ticket);
}

function build(hasSession) {
  const capabilities = { tools: {}, prompts: {}, resources: {} };
  const server = new Server({ name: "typescript-server", version: "1" }, { capabilities });
  for (const [method, pages] of Object.entries(catalog.lists)) {
    server.setRequestHandler(method, ({ params }) => structuredClone(pages[params?.cursor ?? "first"]));
  }
  server.setRequestHandler("tools/call", async ({ params }, { mcpReq }) => {
    const { cursor = "first", ticket } = params.arguments ?? {};
    const progressToken = mcpReq._meta?.progressToken;
    if (streams && progressToken !== undefined) {
      await mcpReq.notify({ method: "notifications/progress", params: { progressToken, progress: 1 } });
    }
    if (params.name === "waiting") await gate(ticket).released;
    if (params.name === "release") gate(ticket).release();
    if (params.name === "asking") {
      // A JSON answer has no room for a request, which then travels on the GET stream.
      const related = streams ? { relatedRequestId: mcpReq.id } : {};
      const answer = hasSession ? await server.elicitInput(catalog.question, related) : mcpReq.inputResponses?.consent;
      if (!answer) return inputRequired({ inputRequests: { consent: inputRequired.elicit(catalog.question) } });
      if (answer.content?.yes !== true) throw new Error("the user did not say yes");
    }
    return structuredClone(catalog.results[params.name][cursor]);
  });
  return server;
}

async function inSession(request) {
  const id = request.headers.get("mcp-session-id");
  if (id) return sessions.get(id)?.handleRequest(request) ?? new Response(null, { status: 404 });
  const transport = new WebStandardStreamableHTTPServerTransport({
    sessionIdGenerator: randomUUID,
    enableJsonResponse: !streams,
    onsessioninitialized: (id) => void sessions.set(id, transport),
    onsessionclosed: (id) => void sessions.delete(id),
  });
  await build(true).connect(transport);
  return transport.handleRequest(request);
}

const sessionless = createMcpHandler(() => build(false), { legacy: "reject", responseMode: framing });
const route = async (request) => ((await isLegacyRequest(request)) ? inSession(request) : sessionless.fetch(request));
const listener = createServer({ keepAliveTimeout: 600_000 }, toNodeHandler({ fetch: route }));
listener.listen(0, "127.0.0.1", () => console.log(`serving http://127.0.0.1:${listener.address().port}`));
