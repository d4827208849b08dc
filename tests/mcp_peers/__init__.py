"""Clients and servers built on the official MCP SDKs, one of each for Python and for TypeScript."""
