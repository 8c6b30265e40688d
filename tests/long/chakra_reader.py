"""Prints the nodes of a Chakra execution trace as JSON, as MLCommons' own schema and reader see them."""

import json
import sys

from chakra.schema.protobuf.et_def_pb2 import GlobalMetadata, Node, NodeType
from chakra.src.third_party.utils.protolib import decodeMessage

nodes = []
with open(sys.argv[1], "rb") as file:
    metadata = GlobalMetadata()
    decodeMessage(file, metadata)
    node = Node()
    while decodeMessage(file, node):
        attributes = {one.name: getattr(one, one.WhichOneof("value")) for one in node.attr}
        own = {
            "id": node.id,
            "name": node.name,
            "type": NodeType.Name(node.type),
            "us": node.duration_micros,
        }
        nodes.append({**own, "after": list(node.data_deps), **attributes})
print(json.dumps({"version": metadata.version, "nodes": nodes}))
