"""The Triton kernels of `warpstack llm`. The program plans their sizes and tiles, and this package launches them."""

from collections.abc import Callable

from . import attention, experts, linear, tokenwise

LAUNCHERS: dict[str, Callable[..., None]] = {
    launcher.__name__: launcher
    for launcher in (
        linear.linear,
        linear.add_splits,
        attention.attend_to_cache,
        attention.join_splits,
        attention.attend_to_prompt,
        tokenwise.embed,
        tokenwise.norm,
        tokenwise.norm_heads,
        tokenwise.rotate,
        tokenwise.append,
        tokenwise.append_latent,
        tokenwise.activate,
        tokenwise.pick_token,
        tokenwise.pause,
        experts.route,
        experts.list_blocks,
        experts.dispatch,
        experts.mix,
    )
}
