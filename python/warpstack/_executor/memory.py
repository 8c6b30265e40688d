"""Gives the host's arrays addresses on the GPU, for as long as the program keeps them."""

import dataclasses
import threading
import weakref
from typing import Any

from . import library
from .owners import Extent, can_move, extent_of


@dataclasses.dataclass(eq=False)
class _Allocation:
    address: int
    host: Extent
    ever_writable: bool = False
    """Whether any view of it that was given could be written."""
    is_protected: bool = False


@dataclasses.dataclass
class _Place:
    owner: weakref.ref[Any]
    host: Extent
    allocation: _Allocation

    def is_valid_for(self, owner: Any) -> bool:
        return owner is not None and self.owner() is owner and (not can_move(owner) or extent_of(owner) == self.host)


class Memory:
    """Kernels work on the arrays' own bytes, so nothing is copied and views alias as they do on the host."""

    def __init__(self, gpu: int, lock: threading.RLock) -> None:
        self._gpu = gpu
        self._lock = lock
        self._places: dict[int, _Place] = {}
        self._allocations: list[_Allocation] = []

    def place(self, owner: Any, writable: bool) -> int:
        """The address of the owner's first byte."""
        with self._lock:
            if not self._gpu:
                raise library.ExecutionError("the warpstack.execute block of this GPU has ended")
            place = self._places.get(id(owner))
            if place is None or not place.is_valid_for(owner):
                place = self._add(owner)
            place.allocation.ever_writable |= writable
            return place.allocation.address + place.host.first - place.allocation.host.first

    def prepare_launch(self, arguments: list[tuple[Any, bool]]) -> list[Any]:
        """Takes the owner of each argument, and whether it may be written.

        Returns all the owners. The caller holds them while the kernel runs, since tables of pointers may lead to any.
        """
        owners = self._release_freed()
        writable: dict[_Allocation, bool] = {}
        for owner, may_write in arguments:
            if place := self._places.get(id(owner)):
                writable[place.allocation] = may_write or writable.get(place.allocation, False)
        for allocation in self._allocations:
            protected = not writable.get(allocation, allocation.ever_writable)
            if protected != allocation.is_protected:
                library.call("protect", self._gpu, allocation.address, protected)
                allocation.is_protected = protected
        return owners

    def close(self) -> None:
        self._gpu = 0

    def _add(self, owner: Any) -> _Place:
        self._release_freed()
        host = extent_of(owner)
        # Two owners can share memory, as after `torch.from_numpy`.
        allocation = next((known for known in self._allocations if known.host.holds(host)), None)
        if allocation is None:
            if host.size >= 1 << 64:
                raise library.ExecutionError(f"no GPU has addresses for {host.size} bytes")
            allocation = _Allocation(library.ask("adopt", self._gpu, *host), host)
            self._allocations.append(allocation)
        self._places[id(owner)] = _Place(weakref.ref(owner), host, allocation)
        return self._places[id(owner)]

    def _release_freed(self) -> list[Any]:
        owners = {key: owner for key, place in self._places.items() if place.is_valid_for(owner := place.owner())}
        self._places = {key: self._places[key] for key in owners}
        used = {place.allocation for place in self._places.values()}
        for allocation in [known for known in self._allocations if known not in used]:
            self._allocations.remove(allocation)
            library.call("release", self._gpu, allocation.address)
        return list(owners.values())
