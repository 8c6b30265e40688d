"""Usage: random_gguf.py MODEL.gguf

Writes a Llama with random weights for llama.cpp.
"""

import sys

import gguf
import numpy

LAYERS, HIDDEN, INNER, HEADS, KV_HEADS, VOCABULARY = 8, 1024, 4096, 16, 4, 4096


def write_model(path):
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(256)
    writer.add_block_count(LAYERS)
    writer.add_embedding_length(HIDDEN)
    writer.add_feed_forward_length(INNER)
    writer.add_head_count(HEADS)
    writer.add_head_count_kv(KV_HEADS)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_tokenizer_model("llama")
    words = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    writer.add_token_list(words + [f"w{n}" for n in range(VOCABULARY - len(words))])

    shared = HIDDEN // HEADS * KV_HEADS
    shapes = {"token_embd": (VOCABULARY, HIDDEN), "output_norm": (HIDDEN,), "output": (VOCABULARY, HIDDEN)}
    parts = {"attn_norm": (HIDDEN,), "ffn_norm": (HIDDEN,), "attn_q": (HIDDEN, HIDDEN), "attn_output": (HIDDEN, HIDDEN)}
    parts |= {"attn_k": (shared, HIDDEN), "attn_v": (shared, HIDDEN)}
    parts |= {"ffn_gate": (INNER, HIDDEN), "ffn_up": (INNER, HIDDEN), "ffn_down": (HIDDEN, INNER)}
    shapes |= {f"blk.{layer}.{part}": shape for layer in range(LAYERS) for part, shape in parts.items()}
    random = numpy.random.default_rng(0)
    for name, shape in shapes.items():
        values = numpy.ones(shape, "float32") if len(shape) == 1 else random.normal(0, 0.03, shape).astype("float16")
        writer.add_tensor(f"{name}.weight", values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


write_model(sys.argv[1])
