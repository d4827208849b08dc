// Carries out one JSON command for each line of input, and answers each with one line. See driver.py.

import { createInterface } from "node:readline";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

let client, transport, events, exchanges;

async function recordingFetch(url, init) {
  const response = await fetch(url, init);
  const sent = new Headers(init.headers);
  if (init.method === "POST") {
    exchanges.push({
      revision: sent.get("mcp-protocol-version"),
      session: sent.get("mcp-session-id"),
      type: response.headers.get("content-type"),
    });
  }
  return response;
}

const commands = {
  async open(url, revision, token) {
    const versionNegotiation = { mode: revision === "2025-11-25" ? "legacy" : "auto" };
    const capabilities = { elicitation: { form: {} } };
    client = new Client({ name: "typescript-client", version: "1" }, { capabilities, versionNegotiation });
    client.setRequestHandler("elicitation/create", ({ params }) => {
      events.push(params.message);
      return { action: "accept", content: { yes: true } };
    });
    const requestInit = { headers: { Authorization: `Bearer ${token}` } };
    transport = new StreamableHTTPClientTransport(new URL(url), { requestInit, fetch: recordingFetch });
    await client.connect(transport);
    return client.getNegotiatedProtocolVersion();
  },

  async close() {
    await transport.terminateSession();
    await client.close();
  },

  // `listTools` and its kin would walk the whole list.
  page: (method, cursor) => client.request({ method, params: { cursor } }),

  tools: async () => (await client.listTools()).tools,

  async call(name, args) {
    const releases = [];
    const onprogress = ({ message }) => {
      // The SDK reports its own rounds of `input_required` here too, with a message.
      if (message === undefined) events.push("progress");
      if (name === "waiting") releases.push(client.callTool({ name: "release", arguments: { ticket: args.ticket } }));
    };
    const result = await client.callTool({ name, arguments: args }, { onprogress });
    await Promise.all(releases);
    return result;
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const [name, ...args] = JSON.parse(line);
  [events, exchanges] = [[], []];
  const outcome = await commands[name](...args).then(
    (result) => ({ result: result ?? null }),
    ({ code, message, data }) => ({ error: { code, message, data } }),
  );
  console.log(JSON.stringify({ ...outcome, events, exchanges }));
}
