"""A tiny GPT-2 in the published format, and the model and its tokens computed a second way, with NumPy."""

import json
import struct

import numpy as np

CONFIG = {"model_type": "gpt2", "n_embd": 12, "n_head": 3, "n_layer": 2, "n_positions": 24, "layer_norm_epsilon": 1e-3}
END = "<|endoftext|>"
DTYPES = {"F16": "<f2", "F32": "<f4", "F64": "<f8", "I64": "<i8", "U8": "|u1"}


def save_safetensors(path, tensors, metadata=None):
    header, data = {"__metadata__": metadata or {}}, b""
    for name, array in tensors.items():
        dtype = next(key for key, spelling in DTYPES.items() if spelling == array.dtype.str)
        header[name] = {"dtype": dtype, "shape": array.shape, "data_offsets": [len(data), len(data) + array.nbytes]}
        data += array.tobytes()
    text = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)


def load_safetensors(path):
    contents = path.read_bytes()
    start = 8 + struct.unpack_from("<Q", contents)[0]
    data = contents[start:]
    return {
        name: np.frombuffer(data[slice(*entry["data_offsets"])], DTYPES[entry["dtype"]]).reshape(entry["shape"])
        for name, entry in json.loads(contents[8:start]).items()
        if name != "__metadata__"
    }


def spelling(token):
    hidden = [*range(33), *range(127, 161), 173]
    return "".join(chr(256 + hidden.index(byte) if byte in hidden else byte) for byte in token)


class Vocabulary:
    """Every byte, what `merges` (pairs of bytes objects) make, and the end of a text."""

    def __init__(self, merges):
        self.merges = merges
        self.tokens = [bytes([255 - i]) for i in range(256)] + [a + b for a, b in merges] + [END.encode()]

    def write(self, folder):
        (folder / "vocab.json").write_text(json.dumps({spelling(token): i for i, token in enumerate(self.tokens)}))
        lines = ["#version: 0.2", *(f"{spelling(a)} {spelling(b)}" for a, b in self.merges)]
        (folder / "merges.txt").write_text("\n".join(lines) + "\n", encoding="utf-8")

    def encode_word(self, word):
        parts = [bytes([byte]) for byte in word.encode()]
        while found := [(self.merges.index(p), i) for i, p in enumerate(zip(parts, parts[1:])) if p in self.merges]:
            i = min(found)[1]
            parts[i] += parts.pop(i + 1)
        return [self.tokens.index(part) for part in parts]


def random_weights(vocab_size, seed=1):
    width = CONFIG["n_embd"]
    shapes = {"wte.weight": (vocab_size, width), "wpe.weight": (CONFIG["n_positions"], width)}
    layers = {"ln_f": (width,)}
    for i in range(CONFIG["n_layer"]):
        layers |= {f"h.{i}.ln_1": (width,), f"h.{i}.ln_2": (width,)}
        layers |= {f"h.{i}.attn.c_attn": (width, 3 * width), f"h.{i}.attn.c_proj": (width, width)}
        layers |= {f"h.{i}.mlp.c_fc": (width, 4 * width), f"h.{i}.mlp.c_proj": (4 * width, width)}
    for name, shape in layers.items():
        shapes |= {name + ".weight": shape, name + ".bias": shape[-1:]}
    draw = np.random.default_rng(seed)
    means = {name + ".weight": 1 for name, shape in layers.items() if len(shape) == 1}
    spread = {name: 1 if name.startswith("w") else 0.2 for name in shapes}
    return {name: draw.normal(means.get(name, 0), spread[name], shape).astype("f4") for name, shape in shapes.items()}


def softmax(x):
    terms = np.exp(x - x.real.max(-1, keepdims=True))
    return terms / terms.sum(-1, keepdims=True)


def logits(weights, ids, scaling=0):
    """Adapters are merged into their weights. Complex weights pass through, for derivatives by a complex step."""
    w = {name: array.astype(np.result_type(array, np.float64)) for name, array in weights.items()}

    def norm(name, x):
        x = x - x.mean(-1, keepdims=True)
        x = x / np.sqrt((x * x).mean(-1, keepdims=True) + CONFIG["layer_norm_epsilon"])
        return x * w[name + ".weight"] + w[name + ".bias"]

    def dense(name, x):
        matrix = w[name + ".weight"]
        if name + ".lora_A.weight" in w:
            matrix = matrix + scaling * (w[name + ".lora_B.weight"] @ w[name + ".lora_A.weight"]).T
        return x @ matrix + w[name + ".bias"]

    count = len(ids)
    x = w["wte.weight"][ids] + w["wpe.weight"][:count]
    for i in range(CONFIG["n_layer"]):
        parts = dense(f"h.{i}.attn.c_attn", norm(f"h.{i}.ln_1", x)).reshape(count, 3, CONFIG["n_head"], -1)
        query, key, value = parts.transpose(1, 2, 0, 3)
        scores = query @ key.transpose(0, 2, 1) / np.sqrt(key.shape[-1])
        seen = softmax(np.where(np.tri(count, dtype=bool), scores, -1e4)) @ value
        x = x + dense(f"h.{i}.attn.c_proj", np.concatenate(seen, -1))
        y = dense(f"h.{i}.mlp.c_fc", norm(f"h.{i}.ln_2", x))
        x = x + dense(f"h.{i}.mlp.c_proj", y / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (y + 0.044715 * y * y * y))))
    return norm("ln_f", x) @ w.get("lm_head.weight", w["wte.weight"]).T


def loss(weights, ids, scaling=0):
    return -np.log(softmax(logits(weights, ids[:-1], scaling))[range(len(ids) - 1), ids[1:]]).mean()
