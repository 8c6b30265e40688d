"""Runs vLLM with its default settings on a small model, puts it to sleep in between, and prints what it generated.

Usage: served.py native|flash
"""

import json
import os
import sys
import tempfile

os.environ.update(
    VLLM_USE_FLASHINFER_SAMPLER="0",
    VLLM_USE_DEEP_GEMM="0",
    VLLM_NO_USAGE_STATS="1",
    HF_HUB_OFFLINE="1",
    VLLM_HOST_IP="127.0.0.1",
    GLOO_SOCKET_IFNAME="lo",
    # So that a function can be sent to the worker.
    VLLM_ALLOW_INSECURE_SERIALIZATION="1",
)
CONFIGURATION = {
    "architectures": ["LlamaForCausalLM"],
    "model_type": "llama",
    "hidden_size": 2048,
    "intermediate_size": 8192,
    "num_hidden_layers": 2,
    "num_attention_heads": 16,
    "num_key_value_heads": 4,
    "vocab_size": 16384,
    "torch_dtype": "bfloat16",
}


def bytes_read(_worker):
    import warpstack.live

    warpstack.live.flush()
    return warpstack.live.report()["read_bytes"]


def main():
    import torch
    import transformers
    import vllm

    in_flash = sys.argv[1] == "flash"
    with tempfile.TemporaryDirectory() as folder:
        # vLLM's own random weights are so small that they hardly decide the tokens.
        torch.manual_seed(0)
        transformers.LlamaForCausalLM(transformers.LlamaConfig(**CONFIGURATION)).bfloat16().save_pretrained(folder)
        engine = vllm.LLM(
            folder,
            skip_tokenizer_init=True,
            max_model_len=512,
            max_num_seqs=1,
            kv_cache_memory_bytes=1 << 28,
            gpu_memory_utilization=0.1,
            enable_prefix_caching=False,
            enable_sleep_mode=True,
            worker_cls="warpstack.live_vllm.Worker" if in_flash else "auto",
        )
    sampling = vllm.SamplingParams(temperature=0, max_tokens=8, detokenize=False, ignore_eos=True)
    for step in ("started", "generated", "woke and generated"):
        if step.startswith("woke"):
            engine.sleep()
            engine.wake_up()
        tokens = []
        if step != "started":
            output = engine.generate({"prompt_token_ids": list(range(200))}, sampling, use_tqdm=False)
            tokens = list(output[0].outputs[0].token_ids)
        read = engine.collective_rpc(bytes_read)[0] if in_flash else 0
        print(json.dumps({"step": step, "tokens": tokens, "read_bytes": read}), flush=True)


if __name__ == "__main__":
    main()
