"""Strawberry's Relay connections: `items(upto: N)`, each with a connection of three `parts`."""

import strawberry
import uvicorn
from strawberry import relay
from strawberry.asgi import GraphQL


@strawberry.type
class Part(relay.Node):
    number: relay.NodeID[int]


@strawberry.type
class Item(relay.Node):
    number: relay.NodeID[int]
    name: str

    @relay.connection(relay.ListConnection[Part])
    def parts(self) -> list[Part]:
        return [Part(number=self.number * 10 + n) for n in range(3)]


@strawberry.type
class CountedConnection(relay.ListConnection[Item]):
    total_count: int = 0

    @classmethod
    def resolve_connection(cls, nodes, **arguments):
        connection = super().resolve_connection(nodes, **arguments)
        connection.total_count = len(nodes)
        return connection


@strawberry.type
class Query:
    @relay.connection(CountedConnection)
    def items(self, upto: int) -> list[Item]:
        return [Item(number=n, name=f"item {n}") for n in range(1, upto + 1)]


uvicorn.run(GraphQL(strawberry.Schema(Query)), host="127.0.0.1", port=0)
