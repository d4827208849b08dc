"""Carries out one JSON command for each line of input, and answers each with one line. See driver.py."""

import asyncio
import json
import ssl
import sys
from contextlib import AsyncExitStack

import httpx2
import mcp_types as types
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client

LISTERS = {
    "tools/list": Client.list_tools,
    "prompts/list": Client.list_prompts,
    "resources/list": Client.list_resources,
    "resources/templates/list": Client.list_resource_templates,
}
# Spares each connection the loading of root certificates.
TLS = ssl.create_default_context()


def plain(model):
    return model.model_dump(mode="json", by_alias=True, exclude_unset=True)


class Commands:
    def __init__(self):
        self.stack = AsyncExitStack()
        self.events, self.exchanges = [], []

    async def open(self, url, revision, token):
        headers, hooks = {"Authorization": f"Bearer {token}"}, {"response": [self.record]}
        http = httpx2.AsyncClient(headers=headers, event_hooks=hooks, verify=TLS, timeout=None)
        transport = streamable_http_client(url, http_client=await self.stack.enter_async_context(http))
        mode = "legacy" if revision == "2025-11-25" else "auto"
        client = Client(transport, mode=mode, elicitation_callback=self.consent)
        self.client = await self.stack.enter_async_context(client)
        return self.client.protocol_version

    async def close(self):
        await self.stack.aclose()

    async def page(self, method, cursor=None):
        return plain(await LISTERS[method](self.client, cursor=cursor))

    async def tools(self):
        pages = [await self.client.list_tools()]
        while pages[-1].next_cursor is not None:
            pages.append(await self.client.list_tools(cursor=pages[-1].next_cursor))
        return [plain(tool) for page in pages for tool in page.tools]

    async def call(self, name, arguments):
        releases = []

        async def on_progress(*_):
            self.events.append("progress")
            if name == "waiting":
                releases.append(asyncio.create_task(self.client.call_tool("release", {"ticket": arguments["ticket"]})))

        result = await self.client.call_tool(name, arguments, progress_callback=on_progress)
        await asyncio.gather(*releases)
        return plain(result)

    async def consent(self, context, params):
        self.events.append(params.message)
        return types.ElicitResult(action="accept", content={"yes": True})

    async def record(self, response):
        sent = response.request.headers
        if response.request.method == "POST":
            self.exchanges.append(
                {
                    "revision": sent.get("mcp-protocol-version"),
                    "session": sent.get("mcp-session-id"),
                    "type": response.headers.get("content-type"),
                }
            )


async def main():
    commands = Commands()
    while line := await asyncio.to_thread(sys.stdin.readline):
        name, *arguments = json.loads(line)
        commands.events, commands.exchanges = [], []
        try:
            outcome = {"result": await getattr(commands, name)(*arguments)}
        except MCPError as error:
            outcome = {"error": plain(error.error)}
        except Exception as error:
            outcome = {"error": {"message": repr(error)}}
        print(json.dumps(outcome | {"events": commands.events, "exchanges": commands.exchanges}), flush=True)


asyncio.run(main())
