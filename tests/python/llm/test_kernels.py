"""The kernels of `warpstack llm` compute what they should. They run on the executor, with values."""

import unittest
from collections.abc import Sequence
from typing import Any

import ml_dtypes
import numpy as np
import warpstack
from warpstack._llm import LAUNCHERS


class Arrays:
    """Gives random arrays, and keeps them by their role in the order in which the launch asked for them."""

    def __init__(self) -> None:
        self.random = np.random.default_rng(1)
        self.weight: Any = None
        self.inputs: list[Any] = []
        self.outputs: list[Any] = []
        self.tables: list[Any] = []

    def _draw(self, shape: Sequence[int], dtype: str) -> Any:
        return self.random.normal(0, 4 if dtype == "int8" else 1, shape).astype(getattr(ml_dtypes, dtype, dtype))

    def stored(self, shape: Sequence[int], dtype: str) -> Any:
        array = self._draw(shape, dtype)
        self.weight = array.astype(float)
        return array

    def input(self, shape: Sequence[int], dtype: str, stale: bool = False) -> Any:
        array = self._draw(shape, dtype)
        self.inputs.append(array.astype(float))
        return array

    def output(self, shape: Sequence[int], dtype: str) -> Any:
        self.outputs.append(np.zeros(shape, getattr(ml_dtypes, dtype, dtype)))
        return self.outputs[-1]

    def table(self, values: Any, stale: bool = False) -> Any:
        self.tables.append(values)
        return values


def run(kernel: str, gpu: str = "h100", **arguments: Any) -> Arrays:
    arrays = Arrays()
    with warpstack.execute(gpu=gpu):
        LAUNCHERS[kernel](arrays, **arguments)
    return arrays


def assert_close(actual: Any, expected: Any) -> None:
    np.testing.assert_allclose(actual.astype(float), expected, atol=0.02 * np.abs(expected).max())


def softmax(scores: Any) -> Any:
    shares = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return shares / shares.sum(axis=-1, keepdims=True)


def normalised(values: Any) -> Any:
    return values / np.sqrt((values**2).mean(axis=-1, keepdims=True))


def rotated(values: Any, angles: Any) -> Any:
    (low, high), (cos, sin) = np.split(values, 2, axis=-1), np.split(angles, 2, axis=-1)
    return np.concatenate([low * cos - high * sin, high * cos + low * sin], axis=-1)


TILE = dict(tile_rows=16, tile_columns=64, tile_depth=128, band=1, warps=4, stages=3)


class Products(unittest.TestCase):
    def test_splits_of_an_ordered_weight_add_up_to_the_product(self) -> None:
        sizes = dict(ctas=2, units=4, steps=3, tokens=5, columns=128, splits=2, ordered=1)
        done = run("linear", **TILE, **sizes, dtype="bfloat16", out_dtype="float32")
        # By column tile, step and split, since the two splits of a tile are read at the same time.
        weight = done.weight.reshape(2, 3, 2, 64, 128).transpose(0, 3, 2, 1, 4).reshape(128, -1)
        assert_close(done.outputs[0].sum(axis=0), done.inputs[0] @ weight.T)

    def test_splits_are_added(self) -> None:
        done = run("add_splits", units=3, size=208, splits=2)
        assert_close(done.outputs[0], done.inputs[0].sum(axis=0))

    def test_each_block_of_rows_takes_its_own_expert(self) -> None:
        sizes = dict(ctas=4, units=6, steps=2, tokens=20, columns=96, splits=1, matrices=4, used_matrices=2, blocks=3)
        for gpu in ("h100", "a100"):
            done = run("linear", gpu, **TILE, **sizes, ordered=0, dtype="int8", out_dtype="bfloat16")
            weights = done.weight.reshape(-1, 96, 256)
            expected = np.concatenate([done.inputs[0][first:end] @ weights[n].T for n, first, end in done.tables[0]])
            assert_close(done.outputs[0][0], expected)


class Attention(unittest.TestCase):
    def test_queries_attend_to_their_sequences_pages(self) -> None:
        for gpu, kv_heads, extra in (("h100", 2, 0), ("h100", 1, 64), ("l40s", 2, 0)):
            sizes = dict(ctas=4, units=2 * kv_heads, steps=3, splits=1, context=150, page_tokens=64, kv_heads=kv_heads)
            shape = dict(group=3, tile_heads=8, size=64, extra=extra, warps=4, stages=3, ordered=1)
            done = run("attend_to_cache", gpu, **sizes, **shape, out_dtype="bfloat16")
            pages = done.weight.reshape(6, kv_heads, -1, 64, 64 + extra)[done.tables[1]]
            cache = pages.transpose(3, 0, 2, 1, 4, 5).reshape(-1, 2, kv_heads, 192, 64 + extra)[..., :150, :]
            scores = done.inputs[0].reshape(2, kv_heads, 3, -1) @ cache[0].swapaxes(-1, -2) / np.sqrt(64 + extra)
            assert_close(done.outputs[0][:, 0], (softmax(scores) @ cache[-1][..., :64]).reshape(-1, 64))

    def test_splits_are_weighed_by_their_sums(self) -> None:
        done = run("join_splits", units=2, splits=3, size=64, out_dtype="bfloat16")
        parts, logs = done.inputs
        assert_close(done.outputs[0], np.einsum("hs,hsd->hd", softmax(logs * np.log(2)), parts))

    def test_a_prompt_attends_to_its_earlier_tokens(self) -> None:
        sizes = dict(ctas=3, units=4, steps=4, heads=2, group=2, size=64, extra=64, warps=4, stages=2)
        for gpu, block, keys, one_loop in (("h100", 64, 64, 0), ("a100", 64, 32, 0), ("b200", 128, 64, 1)):
            done = run(
                "attend_to_prompt", gpu, **sizes, block=block, keys=keys, one_loop=one_loop, out_dtype="bfloat16"
            )
            queries, *parts = np.split(done.inputs[0], [256, 320, 384], axis=1)
            scores = queries.reshape(-1, 2, 128).swapaxes(0, 1) @ np.hstack(parts[::2]).T / np.sqrt(128)
            shares = softmax(np.where(np.tri(3 * block), scores, -np.inf))
            assert_close(done.outputs[0], (shares @ parts[1]).swapaxes(0, 1))


class Tokens(unittest.TestCase):
    def test_embedding(self) -> None:
        done = run("embed", units=3, size=96, vocabulary=10)
        assert_close(done.outputs[0], done.weight[done.tables[0]])

    def test_norm_adds_its_input_to_the_residual(self) -> None:
        done = run("norm", units=3, size=96, adds=1, warps=1, out_dtype="bfloat16")
        assert_close(done.outputs[0], normalised(done.inputs[0] + done.inputs[1]) * done.weight)

    def test_each_head_is_normalised_by_itself(self) -> None:
        done = run("norm_heads", units=2, queries=17, keys=1, size=64)
        assert_close(done.outputs[0], normalised(done.inputs[0]) * done.weight[17 * [0] + [1]])

    def test_rotation(self) -> None:
        done = run("rotate", units=2, heads=3, size=64)
        assert_close(done.outputs[0], rotated(done.inputs[0], done.inputs[1][:, None]))

    def test_keys_and_values_are_appended_to_the_open_pages(self) -> None:
        done, cache = run("append", units=2, kv_heads=3, size=64, page_tokens=4, one_each=1), np.zeros((2, 6, 4, 64))
        cache[:, :, 2] = done.inputs[0]
        assert_close(done.outputs[0], cache)

    def test_latent_vectors_are_appended(self) -> None:
        done = run("append_latent", units=3, size=128, extra=64, page_tokens=4, one_each=0)
        rows, angles = done.inputs
        expected = np.hstack([normalised(rows[:, :128]) * done.weight, rotated(rows[:, 128:], angles)])
        assert_close(done.outputs[0], expected)

    def test_activation(self) -> None:
        done = run("activate", units=2, size=1100, out_dtype="bfloat16")
        gate, up = done.inputs[0].swapaxes(0, 1)
        assert_close(done.outputs[0], up * gate / (1 + np.exp(-gate)))

    def test_the_likeliest_token_is_picked(self) -> None:
        done = run("pick_token", units=3, vocabulary=5000)
        logits = done.inputs[0]
        np.testing.assert_array_equal(logits[range(3), done.outputs[0] & 0xFFFFFFFF], logits.max(axis=1))


class Experts(unittest.TestCase):
    def test_tokens_go_to_their_best_experts(self) -> None:
        done = run("route", units=5, experts=12, chosen=3)
        logits, (choices, ranks, shares) = done.tables[0], done.outputs
        np.testing.assert_array_equal(choices, (-logits).argsort(axis=1)[:, :3])
        assert_close(shares, softmax(np.take_along_axis(logits, choices, axis=1)))
        for expert, count in enumerate(done.tables[1]):
            self.assertEqual(sorted(ranks[choices == expert]), list(range(count)))

    def test_blocks_cover_each_experts_rows(self) -> None:
        done = run("list_blocks", tokens=40, experts=6, chosen=3, tile_rows=16)
        owners = [expert for expert, first, end in done.outputs[1] for _ in range(first, end)]
        self.assertEqual(owners, list(np.repeat(range(6), done.tables[0])))

    def test_dispatch_and_mix_use_the_same_rows(self) -> None:
        sizes = dict(units=5, size=96, experts=6, chosen=3)
        sent, mixed = run("dispatch", **sizes, dtype="bfloat16"), run("mix", **sizes, shared=1)
        rows, (results, shares, shared) = sent.outputs[0], mixed.inputs
        assert_close(sent.outputs[1][rows], np.repeat(sent.inputs[0][:, None], 3, axis=1))
        assert_close(mixed.outputs[0], shared + np.einsum("tk,tkd->td", shares, results[rows]))
