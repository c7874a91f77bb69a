"""Write SmolLM2 as a GGUF file for llama.cpp, whose conda package has no converter.

    python scripts/to_gguf.py MODEL FILE.gguf

The weights are widened to 32 bits, which is exact. conda-forge's build has no fast path for 16.
"""

import json
import sys
from pathlib import Path

import gguf
import numpy as np
from huggingface_hub import snapshot_download
from safetensors import deserialize


def widened(tensor: dict) -> np.ndarray:
    """A bfloat16 is the upper half of a float32."""
    assert tensor["dtype"] == "BF16", tensor["dtype"]
    halves = np.frombuffer(tensor["data"], np.uint16).astype(np.uint32)
    return (halves << 16).view(np.float32).reshape(tensor["shape"])


def interleaved(weight: np.ndarray, heads: int) -> np.ndarray:
    """transformers rotates the two halves of a head together, and llama.cpp its neighbouring dimensions."""
    return weight.reshape(heads, 2, -1, weight.shape[1]).swapaxes(1, 2).reshape(weight.shape)


def add_architecture(writer: gguf.GGUFWriter, config: dict) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def add_tokenizer(writer: gguf.GGUFWriter, folder: Path) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    ids, special = tokenizer["model"]["vocab"], {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(ids, key=ids.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType["CONTROL" if one in special else "NORMAL"] for one in tokens])
    writer.add_add_bos_token(False)
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer, quiet=True)  # and the chat template


def convert(model: str, file: str) -> None:
    folder = Path(snapshot_download(model, allow_patterns=["*.json", "model.safetensors"]))
    config = json.loads((folder / "config.json").read_bytes())
    writer = gguf.GGUFWriter(unfinished := Path(f"{file}.unfinished"), "llama")
    add_architecture(writer, config)
    add_tokenizer(writer, folder)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    rotated = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, tensor in deserialize((folder / "model.safetensors").read_bytes()):
        weight = widened(tensor)
        if heads := rotated.get(name.split(".")[-2]):
            weight = interleaved(weight, heads)
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), weight)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    unfinished.replace(file)


if __name__ == "__main__":
    convert(*sys.argv[1:])
