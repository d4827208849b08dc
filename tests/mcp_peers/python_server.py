"""Serves a catalog in both revisions. Arguments: the catalog's file, and `sse` or `json`."""

import asyncio
import json
import socket
import sys
from collections import defaultdict
from pathlib import Path

import mcp_types as types
import uvicorn
from mcp.server.lowlevel import Server

CATALOG = json.loads(Path(sys.argv[1]).read_text())
STREAMS = sys.argv[2] == "sse"
QUESTION = CATALOG["question"]
released = defaultdict(asyncio.Event)


def lister(method, result_type):
    async def handle(context, params):
        cursor = "first" if params is None or params.cursor is None else params.cursor
        return result_type.model_validate(CATALOG["lists"][method][cursor])

    return handle


async def call_tool(context, params):
    arguments = params.arguments or {}
    if STREAMS:
        # In 2026-07-28 this SDK opens a stream only if something precedes the result.
        await context.session.report_progress(1)
    if params.name == "waiting":
        await released[arguments["ticket"]].wait()
    elif params.name == "release":
        released[arguments["ticket"]].set()
    elif params.name == "asking":
        if context.protocol_version == "2025-11-25":
            # A JSON answer has no room for a request, which then travels on the GET stream.
            related = context.request_id if STREAMS else None
            answer = await context.session.elicit_form(QUESTION["message"], QUESTION["requestedSchema"], related)
        elif not (answer := (params.input_responses or {}).get("consent")):
            request = types.ElicitRequest(params=types.ElicitRequestFormParams.model_validate(QUESTION))
            return types.InputRequiredResult(input_requests={"consent": request})
        assert answer.content == {"yes": True}
    return types.CallToolResult.model_validate(CATALOG["results"][params.name][arguments.get("cursor", "first")])


server = Server(
    "python-server",
    on_list_tools=lister("tools/list", types.ListToolsResult),
    on_list_prompts=lister("prompts/list", types.ListPromptsResult),
    on_list_resources=lister("resources/list", types.ListResourcesResult),
    on_list_resource_templates=lister("resources/templates/list", types.ListResourceTemplatesResult),
    on_call_tool=call_tool,
)
listener = socket.create_server(("127.0.0.1", 0))
listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
print(f"serving http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
app = server.streamable_http_app(json_response=not STREAMS)
uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_keep_alive=600)).run([listener])
