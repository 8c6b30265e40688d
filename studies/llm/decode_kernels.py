"""The kernels of a transformer's decode step, in Triton alone, so that their traces hold no closed code."""

import triton
import triton.language as tl


@triton.jit
def rms_norm(x: tl.tensor, weight: tl.tensor, out: tl.tensor, size: tl.constexpr) -> None:
    at = tl.arange(0, size)
    row = tl.program_id(0) * size
    values = tl.load(x + row + at).to(tl.float32)
    tl.store(out + row + at, values * tl.rsqrt(tl.sum(values * values) / size + 1e-6) * tl.load(weight + at))


@triton.jit
def linear(
    weights: tl.tensor,
    experts: tl.tensor,
    sources: tl.tensor,
    x: tl.tensor,
    other: tl.tensor,
    out: tl.tensor,
    width: tl.constexpr,
    depth: tl.constexpr,
    slots: tl.constexpr,
    tile: tl.constexpr,
    finish: tl.constexpr,
) -> None:
    """Each group of slots has one of the weight matrices. A slot takes the row `sources[slot]` of x, or none if -1."""
    group = tl.program_id(1)
    slot = group * slots + tl.arange(0, slots)
    source = tl.load(sources + slot)[:, None]
    column = tl.program_id(0) * tile + tl.arange(0, tile)
    weight = weights + tl.load(experts + group).to(tl.int64) * width * depth + column[None, :] * depth
    result = tl.zeros((slots, tile), tl.float32)
    for start in range(0, depth, 256):
        k = start + tl.arange(0, 256)
        rows = tl.load(x + source * depth + k[None, :], mask=source >= 0, other=0.0)
        result = tl.dot(rows, tl.load(weight + k[:, None]), result)
    places = slot[:, None] * width + column[None, :]
    if finish == "add":
        result += tl.load(other + places, mask=source >= 0, other=0.0)
    if finish == "gate":
        gate = tl.load(other + places, mask=source >= 0, other=0.0).to(tl.float32)
        result *= gate * tl.sigmoid(gate)
    tl.store(out + places, result, mask=source >= 0)


@triton.jit
def attend(
    qkv: tl.tensor,
    keys: tl.tensor,
    values: tl.tensor,
    parts: tl.tensor,
    logs: tl.tensor,
    width: tl.constexpr,
    group: tl.constexpr,
    length: tl.constexpr,
    size: tl.constexpr,
) -> None:
    """The queries that share a head of the cache attend to one part of it, which has `length` tokens."""
    part, head, sequence = tl.program_id(0), tl.program_id(1), tl.program_id(2)
    cached = sequence * tl.num_programs(1) + head
    member, at = tl.arange(0, 16), tl.arange(0, size)
    queries = qkv + sequence * width + (head * group + member[:, None]) * size + at[None, :]
    q = tl.load(queries, mask=member[:, None] < group, other=0.0)
    largest = tl.full((16,), float("-inf"), tl.float32)
    total = tl.zeros((16,), tl.float32)
    mixed = tl.zeros((16, size), tl.float32)
    for start in range(0, length, 64):
        token = (cached * tl.num_programs(0) + part) * length + start + tl.arange(0, 64)
        places = token[:, None] * size + at[None, :]
        scores = tl.dot(q, tl.trans(tl.load(keys + places))) / size**0.5
        new_largest = tl.maximum(largest, tl.max(scores, axis=1))
        shares = tl.exp(scores - new_largest[:, None])
        fade = tl.exp(largest - new_largest)
        total = total * fade + tl.sum(shares, axis=1)
        mixed = tl.dot(shares.to(q.dtype), tl.load(values + places), mixed * fade[:, None])
        largest = new_largest
    row = (cached * group + member) * tl.num_programs(0) + part
    tl.store(logs + row, largest + tl.log(total), mask=member < group)
    tl.store(parts + row[:, None] * size + at[None, :], mixed / total[:, None], mask=member[:, None] < group)


@triton.jit
def join_parts(parts: tl.tensor, logs: tl.tensor, out: tl.tensor, count: tl.constexpr, size: tl.constexpr) -> None:
    row = tl.program_id(0) * count + tl.arange(0, count)
    at = tl.arange(0, size)
    log = tl.load(logs + row)
    shares = tl.exp(log - tl.max(log))
    mixed = tl.sum(shares[:, None] * tl.load(parts + row[:, None] * size + at[None, :]), axis=0)
    tl.store(out + tl.program_id(0) * size + at, mixed / tl.sum(shares))
