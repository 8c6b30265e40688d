import unittest
from types import SimpleNamespace
from unittest import mock

from warpstack import live


class Storage:
    def __init__(self, size):
        self.nbytes = lambda: size


def tensor(address, size, storage=None):
    memory = Storage(storage or size)
    return SimpleNamespace(
        is_cuda=True,
        is_sparse=False,
        shape=(size,),
        nbytes=size,
        numel=lambda: size,
        stride=lambda: (1,),
        element_size=lambda: 1,
        data_ptr=lambda: address,
        untyped_storage=lambda: memory,
    )


class Placing(unittest.TestCase):
    def setUp(self):
        self.calls, self.names, self.refused = [], {}, None
        self.addCleanup(mock.patch.stopall)
        self.addCleanup(live._placed.clear)
        mock.patch.object(live, "_call", self.call).start()
        tied = tensor(1000, 100)
        weights = {"embed.weight": tied, "0.mlp.up.weight": tensor(2000, 50, 400), "0.mlp.up.bias": tensor(3000, 8)}
        self.model = SimpleNamespace(named_parameters=lambda remove_duplicate: {**weights, "head.weight": tied}.items())

    def call(self, name, *arguments):
        values = [getattr(argument, "value", argument) for argument in arguments]
        if values[0] == self.refused:
            raise live.LiveError("refused")
        if name == "name":
            self.names[values[0]] = values[1]
        else:
            self.calls.append((name, *values))

    def test_tied_weights_are_placed_once_and_a_view_is_not_a_whole_array(self):
        self.assertEqual(live.place(self.model, "*.weight"), ["embed.weight", "0.mlp.up.weight", "head.weight"])
        self.assertEqual(self.calls, [("register", 1000, 100, 6), ("register", 2000, 50, 4)])
        self.assertEqual(self.names, {1000: b"embed.weight", 2000: b"0.mlp.up.weight"})

    def test_a_freed_tensor_leaves_the_flash_unless_it_was_removed(self):
        freed, removed = tensor(64, 8), tensor(128, 8)
        live.place([freed, removed])
        live.remove(removed)
        del freed, removed
        self.assertEqual(self.calls[2:], [("unregister", 128), ("unregister", 64)])

    def test_a_pattern_that_matches_nothing_places_nothing(self):
        self.assertRaisesRegex(live.LiveError, "attn", live.place, self.model, ["*.mlp.*", "*.attn.*"])
        self.assertEqual(self.calls, [])

    def test_a_failure_takes_back_what_was_placed(self):
        self.refused = 3000
        self.assertRaises(live.LiveError, live.place, self.model, "*.mlp.*")
        self.assertEqual(self.calls, [("register", 2000, 50, 4), ("unregister", 2000)])
