"""Records the collectives of PyTorch's fake backend, which launches nothing, as the NCCL backend would have run them.

All of PyTorch's ways to communicate end in the operators of the namespace `c10d`, those of its C++ code too. An
asynchronous call gets a real stream and a real future, so the probe sees the same events as with NCCL.
"""

import ctypes
import functools
import hashlib
import threading
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import torch
import torch.distributed as dist

from . import _probe
from ._fake_collectives import OPERATORS, Transfer


def _tensors_of(side: Any) -> Sequence[Any]:
    return [side] if isinstance(side, torch.Tensor) else list(side or ())


def _all_tensors(transfer: Transfer) -> list[Any]:
    return [*_tensors_of(transfer.source), *_tensors_of(transfer.destination)]


def _hash_of(*parts: object) -> int:
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=8).digest(), "little")


class _Communicator:
    """The NCCL backend has one for each group and GPU, and one more for each peer of messages outside a batch."""

    def __init__(self, name: str, ranks: tuple[int, ...], member: int, device: Any, peer: int | None) -> None:
        self._device = device
        self._fields = {
            "ranks": (ctypes.c_uint32 * len(ranks))(*ranks),
            "size": len(ranks),
            "member": member,
            "group": _hash_of(name, ranks),
            "communicator": _hash_of(name, ranks, device.index, peer),
            "device": device.index,
        }

    @functools.cached_property
    def _own_stream(self) -> Any:
        # Streams of the usual priority come from a small pool, which the program's own share.
        return torch.cuda.Stream(self._device, priority=-1)

    def run(self, transfers: list[Transfer]) -> None:
        """In the current stream."""
        stream = torch.cuda.current_stream(self._device).cuda_stream
        _probe.add_collectives([self._describe(transfer, stream) for transfer in transfers])

    def start(self, transfers: list[Transfer], futures: Sequence[Any]) -> None:
        """In its own stream, for which whoever waits for one of the futures then waits."""
        self._own_stream.wait_stream(torch.cuda.current_stream(self._device))
        with torch.cuda.stream(self._own_stream):
            self.run(transfers)
            results = [tensor for transfer in transfers for tensor in _tensors_of(transfer.destination)]
            for future in futures:
                future.set_result(results or _all_tensors(transfers[0]))

    def _describe(self, transfer: Transfer, stream: int) -> _probe.Collective:
        sides = (transfer.source, transfer.destination)
        source, destination = (side.data_ptr() if isinstance(side, torch.Tensor) else 0 for side in sides)
        return _probe.Collective(
            kind=transfer.kind,
            type=str(_all_tensors(transfer)[0].dtype).removeprefix("torch.").encode(),
            bytes=max(sum(tensor.nbytes for tensor in _tensors_of(side)) for side in sides),
            source=source,
            destination=destination,
            root=transfer.root,
            sends=transfer.source is not None,
            stream=stream,
            **self._fields,
        )


_communicator = functools.cache(_Communicator)


class _Batch(threading.local):
    """The messages of a `batch_isend_irecv`, which gives them to the fake backend one by one."""

    def __init__(self) -> None:
        self.begin(0)

    def begin(self, calls: int) -> None:
        self.calls = calls
        self.transfers: list[Transfer] = []
        self.futures: list[Any] = []


_batch = _Batch()


def _is_fake(group: Any, device: Any) -> bool:
    return device.type == "cuda" and type(group._get_backend(device)).__name__ == "FakeProcessGroup"


def _record(name: str, group: Any, transfers: list[Transfer], is_asynchronous: bool) -> Any:
    """Returns the future of an asynchronous call."""
    device = _all_tensors(transfers[0])[0].device
    is_message = name in ("send", "recv_")
    is_batched = is_message and _batch.calls > 0
    peer = transfers[0].root if is_message and not is_batched else None
    ranks = tuple(dist.get_process_group_ranks(group))
    communicator = _communicator(group.group_name, ranks, group.rank(), device, peer)
    if not is_asynchronous:
        return communicator.run(transfers)

    future: Any = torch.futures.Future(devices=[device])
    if not is_batched:
        communicator.start(transfers, [future])
        return future
    _batch.transfers += transfers
    _batch.futures.append(future)
    if len(_batch.futures) == _batch.calls:
        communicator.start(_batch.transfers, _batch.futures)
        _batch.begin(0)
    return future


def _intercept(name: str, keys: Any, *arguments: Any) -> Any:
    operator = getattr(torch.ops.c10d, name).default
    keys = keys.remove(torch._C.DispatchKey.BackendSelect)
    # Arguments that have their default values are left out.
    parameters = operator._schema.arguments
    given = {one.name: one.default_value for one in parameters} | dict(zip((one.name for one in parameters), arguments))
    group = dist.ProcessGroup.unbox(given["process_group"])
    transfers = OPERATORS[name](SimpleNamespace(size=group.size(), **given))
    if not (transfers and _probe.is_attached() and _is_fake(group, _all_tensors(transfers[0])[0].device)):
        return operator.redispatch(keys, *arguments)

    with _probe.standing_in():
        result = operator.redispatch(keys, *arguments)
    future = _record(name, group, transfers, given.get("async_op", True))
    if future is None:
        return result
    work = torch._C._distributed_c10d._create_work_from_future(future).boxed()
    return (result[0], work) if isinstance(result, tuple) else work


@functools.cache
def install() -> Any:
    """The operators are intercepted for as long as the result exists, which the cache sees to."""
    library = torch.library.Library("c10d", "IMPL")
    for name in OPERATORS:
        # Every call passes this key last, after modes and subclasses of tensors have had their turns.
        library.impl(name, functools.partial(_intercept, name), "BackendSelect", with_keyset=True)

    c10d: Any = dist.distributed_c10d
    check_batch = c10d._check_p2p_op_list

    def check_and_begin_batch(operations: Sequence[Any]) -> None:
        check_batch(operations)
        _batch.begin(len(operations) if operations[0].tensor.is_cuda else 0)

    c10d._check_p2p_op_list = check_and_begin_batch
    return library
