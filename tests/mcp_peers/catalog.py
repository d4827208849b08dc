"""What both servers serve. Each list and each tool maps a cursor to its page, and "first" stands for no cursor."""

import json

from support import records


def paged(member, *pages):
    cursors = ["first", "c2", "c3"]
    following = [{"nextCursor": cursor} for cursor in cursors[1 : len(pages)]] + [{}]
    return {cursor: {member: page} | more for cursor, page, more in zip(cursors, pages, following, strict=False)}


def listed(member, entries):
    return paged(member, entries[:2], entries[2:4], entries[4:])


def text(words):
    return {"type": "text", "text": words}


def structured(page):
    return {"content": [text(json.dumps(page))], "structuredContent": page}


def in_text(page):
    return {"content": [text(json.dumps(page, indent=2)), text("Café prices are in €.")]}


def results(form, **extra):
    return {cursor: form(page | extra) for cursor, page in PAGES.items()}


def closed(**properties):
    return {"type": "object", "properties": properties, "additionalProperties": False}


def tool(name):
    arguments = {"type": "object", "properties": {"cursor": {"type": "string"}, "ticket": {"type": "string"}}}
    output = {"outputSchema": OUTPUT_SCHEMAS[name]} if name in OUTPUT_SCHEMAS else {}
    return {"name": name, "inputSchema": arguments} | output


PAGES = paged("items", records(0, 3), records(3, 6), records(6, 8))
STRICT = closed(items={"type": "array"}, nextCursor={"type": "string"}, total={"type": "integer"})
OUTPUT_SCHEMAS = {"strict": STRICT, "off_schema": STRICT, "weather": closed(celsius={"type": "number"})}
RESULTS = {
    "structured": results(structured),
    "in_text": results(in_text),
    "weather": {"first": structured({"celsius": 21})},
    "greeting": {"first": {"content": [text("Hello.")]}},
    "strict": results(structured, total=8),
    "off_schema": results(structured, surplus=1),
    "failing": results(structured) | {"c2": {"content": [text("The database is down.")], "isError": True}},
    "looping": results(structured) | {"c3": structured(PAGES["c3"] | {"nextCursor": "c2"})},
    # This one reports progress, then waits for a call of `release` with the same ticket.
    "waiting": results(structured),
    "release": {"first": {"content": []}},
    # This one answers only once the user has said yes.
    "asking": results(structured),
}
LISTS = {
    "tools/list": listed("tools", [tool(name) for name in RESULTS]),
    "prompts/list": listed("prompts", [{"name": f"prompt{n}"} for n in range(5)]),
    "resources/list": listed("resources", [{"name": f"note{n}", "uri": f"notes://all/{n}"} for n in range(5)]),
    "resources/templates/list": listed(
        "resourceTemplates", [{"name": f"shelf{n}", "uriTemplate": f"notes://shelf{n}/{{name}}"} for n in range(5)]
    ),
}
# An empty string is a live cursor.
LISTS["prompts/list"]["c2"]["nextCursor"] = ""
LISTS["prompts/list"][""] = LISTS["prompts/list"].pop("c3")
# A loop that the first page does not lead to.
LISTS["resources/list"] |= {
    cursor: {"resources": [{"name": cursor, "uri": f"notes://{cursor}"}], "nextCursor": following}
    for cursor, following in [("there", "back"), ("back", "there")]
}
QUESTION = {"message": "Go on?", "requestedSchema": {"type": "object", "properties": {"yes": {"type": "boolean"}}}}
CATALOG = {"lists": LISTS, "results": RESULTS, "question": QUESTION}
