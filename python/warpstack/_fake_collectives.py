"""What each of PyTorch's operators for collectives asks NCCL to do."""

import dataclasses
import enum
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any


class Kind(enum.IntEnum):
    """The values are those of the trace format."""

    ALL_REDUCE = 0
    ALL_GATHER = 1
    REDUCE_SCATTER = 2
    ALL_TO_ALL = 3
    BROADCAST = 4
    REDUCE = 5
    SEND_RECEIVE = 6


@dataclasses.dataclass
class Transfer:
    """A collective, or one message. A side is a tensor, a list that the backend would flatten, or nothing."""

    kind: Kind
    source: Any = None
    destination: Any = None
    # Or a message's peer.
    root: int = 0


def _in_place(kind: Kind, tensors: Sequence[Any], root: int = 0) -> list[Transfer]:
    return [Transfer(kind, tensor, tensor, root) for tensor in tensors]


def _pairs(kind: Kind, sources: Sequence[Any], destinations: Sequence[Any]) -> list[Transfer]:
    return [Transfer(kind, source, destination) for source, destination in zip(sources, destinations)]


def _sends(tensors: Sequence[Any], first_peer: int = 0) -> list[Transfer]:
    return [Transfer(Kind.SEND_RECEIVE, source=tensor, root=peer) for peer, tensor in enumerate(tensors, first_peer)]


def _receives(tensors: Sequence[Any], first_peer: int = 0) -> list[Transfer]:
    return [
        Transfer(Kind.SEND_RECEIVE, destination=tensor, root=peer) for peer, tensor in enumerate(tensors, first_peer)
    ]


def _all_to_all(a: SimpleNamespace) -> list[Transfer]:
    if not a.input_split_sizes and not a.output_split_sizes:
        return [Transfer(Kind.ALL_TO_ALL, a.input, a.output)]

    def parts(tensor: Any, sizes: list[int]) -> Any:
        return tensor.split(sizes) if sizes else tensor.tensor_split(a.size)

    return _sends(parts(a.input, a.input_split_sizes)) + _receives(parts(a.output, a.output_split_sizes))


def _at_root(lists: Sequence[Sequence[Any]]) -> Sequence[Any]:
    return lists[0] if lists else []


# Each takes an operator's arguments by the names in its schema, and `size`, which is that of the group.
OPERATORS: dict[str, Callable[[SimpleNamespace], list[Transfer]]] = {
    "allreduce_": lambda a: _in_place(Kind.ALL_REDUCE, a.tensors),
    "allreduce_coalesced_": lambda a: _in_place(Kind.ALL_REDUCE, a.tensors),
    "broadcast_": lambda a: _in_place(Kind.BROADCAST, a.tensors, a.root_rank),
    "reduce_": lambda a: _in_place(Kind.REDUCE, a.tensors, a.root_rank),
    "allgather_": lambda a: _pairs(Kind.ALL_GATHER, a.input_tensors, a.output_tensors),
    "_allgather_base_": lambda a: [Transfer(Kind.ALL_GATHER, a.input_tensor, a.output_tensor)],
    "allgather_into_tensor_coalesced_": lambda a: _pairs(Kind.ALL_GATHER, a.inputs, a.outputs),
    "reduce_scatter_": lambda a: _pairs(Kind.REDUCE_SCATTER, a.input_tensors, a.output_tensors),
    "_reduce_scatter_base_": lambda a: [Transfer(Kind.REDUCE_SCATTER, a.input_tensor, a.output_tensor)],
    "reduce_scatter_tensor_coalesced_": lambda a: _pairs(Kind.REDUCE_SCATTER, a.inputs, a.outputs),
    "alltoall_base_": _all_to_all,
    "alltoall_": lambda a: _sends(a.input_tensors) + _receives(a.output_tensors),
    "gather_": lambda a: _sends(a.input_tensors, a.root_rank) + _receives(_at_root(a.output_tensors)),
    "scatter_": lambda a: _sends(_at_root(a.input_tensors)) + _receives(a.output_tensors, a.root_rank),
    "send": lambda a: _sends(a.tensors, a.dst),
    "recv_": lambda a: _receives(a.tensors, a.src),
}
