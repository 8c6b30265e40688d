"""Runs vLLM with its default settings and warpstack's worker, and prints what it generated at each step.

Usage: served.py dense|offloaded|experts

`dense` is a small Llama that sleeps in between, and `offloaded` the same for WARPSTACK_VLLM_OFFLOAD. `experts` has the
shape of Qwen3-30B-A3B, and its kernels are timed.
"""

import fcntl
import functools
import json
import os
import sys
import tempfile
import time

os.environ.update(
    VLLM_USE_FLASHINFER_SAMPLER="0",
    VLLM_USE_DEEP_GEMM="0",
    VLLM_NO_USAGE_STATS="1",
    HF_HUB_OFFLINE="1",
    VLLM_HOST_IP="127.0.0.1",
    GLOO_SOCKET_IFNAME="lo",
    # The worker runs in this process, where its kernels can be timed.
    VLLM_ENABLE_V1_MULTIPROCESSING="0" if sys.argv[1] == "experts" else "1",
)
DENSE = {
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
EXPERTS = {
    "architectures": ["Qwen3MoeForCausalLM"],
    "model_type": "qwen3_moe",
    "hidden_size": 2048,
    "intermediate_size": 6144,
    "moe_intermediate_size": 768,
    "num_experts": 128,
    "num_experts_per_tok": 8,
    "norm_topk_prob": True,
    "num_hidden_layers": 48,
    "num_attention_heads": 32,
    "num_key_value_heads": 4,
    "head_dim": 128,
    "vocab_size": 151936,
    "max_position_embeddings": 4096,
    "rms_norm_eps": 1e-6,
    "torch_dtype": "bfloat16",
}
STARTED = time.monotonic()


def say(step, **members):
    print(json.dumps({"step": step, "at_s": round(time.monotonic() - STARTED, 1), **members}), flush=True)


def start_engine(folder, **options):
    import vllm

    return vllm.LLM(
        folder,
        skip_tokenizer_init=True,
        max_model_len=512,
        gpu_memory_utilization=0.1,
        enable_prefix_caching=False,
        worker_cls="warpstack.live_vllm.Worker",
        **options,
    )


def generate(engine, sequences=1):
    """For each sequence its 8 tokens, and the 20 largest logits or log-probabilities at each."""
    import vllm

    sampling = vllm.SamplingParams(temperature=0, max_tokens=8, detokenize=False, ignore_eos=True, logprobs=20)
    prompts = [{"prompt_token_ids": list(range(200 * n, 200 * n + 200))} for n in range(sequences)]
    outputs = [one.outputs[0] for one in engine.generate(prompts, sampling, use_tqdm=False)]
    logits = [
        [sorted((token, value.logprob) for token, value in top.items()) for top in one.logprobs] for one in outputs
    ]
    return {"tokens": [list(one.token_ids) for one in outputs], "logits": logits}


def report_of(engine):
    (report,) = engine.collective_rpc("flash_report")
    engine.collective_rpc("reset_flash_report")
    return report


def dense(sleeps):
    import torch
    import transformers

    with tempfile.TemporaryDirectory() as folder:
        # vLLM's own random weights are so small that they hardly decide the tokens.
        torch.manual_seed(0)
        # vLLM forks, and its child would wait for ever for this process's threads.
        torch.set_num_threads(1)
        transformers.LlamaForCausalLM(transformers.LlamaConfig(**DENSE)).bfloat16().save_pretrained(folder)
        engine = start_engine(folder, max_num_seqs=1, kv_cache_memory_bytes=1 << 28, enable_sleep_mode=sleeps)
    say("started", report=report_of(engine))
    say("generated", **generate(engine), report=report_of(engine))
    if sleeps:
        engine.sleep()
        engine.wake_up()
        say("woke", **generate(engine), report=report_of(engine))
        engine.collective_rpc("remove_from_flash")
        say("native", **generate(engine))


def experts():
    import torch
    from models import KernelTimes

    with tempfile.TemporaryDirectory() as folder:
        with open(f"{folder}/config.json", "w") as file:
            json.dump(EXPERTS, file)
        engine = start_engine(
            folder,
            load_format="dummy",
            max_num_seqs=16,
            max_num_batched_tokens=4096,
            kv_cache_memory_bytes=1 << 30,
            logprobs_mode="raw_logits",
        )
    say("started", report=report_of(engine))
    engine.collective_rpc("remove_from_flash")
    (model,) = engine.apply_model(lambda model: model)
    torch.manual_seed(0)
    for weight in model.parameters():
        weight.data.normal_(*((0, 0.02) if weight.dim() > 1 else (1, 0.1)))
    # Tokens then differ enough to choose different experts.
    model.model.embed_tokens.weight.data.mul_(100)

    # Other programs may use the GPU up to here.
    fcntl.flock(os.open("gpu.lock", os.O_CREAT | os.O_RDWR), fcntl.LOCK_EX)
    timer = KernelTimes()
    for place in ("native", "flash"):
        if place == "flash":
            engine.collective_rpc("place_in_flash")
        for sequences in (1, 16):
            generate(engine, sequences)
            say(f"{place} warm-up {sequences}", report=report_of(engine))
            result, times = timer.of(functools.partial(generate, engine, sequences))
            say(f"{place} {sequences}", **result, kernels=times, report=report_of(engine))
    engine.collective_rpc("remove_from_flash")
    twentieth, next_one = (model.model.layers[n].mlp.parameters() for n in (20, 21))
    for weight, other in zip(twentieth, next_one):
        weight.data.copy_(other)
    say("wrong layer", **generate(engine, 16), weight_bytes=sum(weight.nbytes for weight in model.parameters()))


if __name__ == "__main__":
    experts() if sys.argv[1] == "experts" else dense(sleeps=sys.argv[1] == "dense")
