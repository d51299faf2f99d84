"""Records what PyTorch's optimisers and modules do, into the files beside this one.

It needs PyTorch and safetensors. The files were written by PyTorch 2.10, and those of recurrent layers,
norms, activations and convolutions by 2.16.
"""

from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import nn, optim
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

OPTIMIZERS = {
    "sgd": lambda x: optim.SGD(x, lr=0.05),
    "sgd_momentum": lambda x: optim.SGD(x, lr=0.05, momentum=0.9, weight_decay=0.1, dampening=0.2),
    "sgd_nesterov": lambda x: optim.SGD(x, lr=0.05, momentum=0.8, nesterov=True),
    "adam": optim.Adam,
    "adam_decay": lambda x: optim.Adam(x, lr=0.1, betas=(0.8, 0.95), eps=1e-3, weight_decay=0.1),
    "adamw": optim.AdamW,
    "adamw_decay": lambda x: optim.AdamW(x, lr=0.1, betas=(0.8, 0.95), eps=1e-3, weight_decay=0.3),
}


def trajectory(make, dtype):
    x = torch.linspace(-2, 3, 9, dtype=torch.float64).to(dtype).requires_grad_()
    optimizer = make([x])
    points = []
    for step in range(20):
        optimizer.zero_grad()
        (torch.sin(x + step) + 0.1 * x * x * x.flip(0)).sum().backward()
        optimizer.step()
        points.append(x.detach().clone())
    return torch.stack(points)


def module_case(name, module, inputs, call=lambda module, *inputs: module(*inputs)):
    """Two calls in training and one in evaluation, and the gradients of all three."""
    for parameter in module.parameters():
        nn.init.normal_(parameter, std=0.5)
    case = {f"before.{key}": value.clone() for key, value in module.state_dict().items()}
    case |= {f"input.{i}": x for i, x in enumerate(inputs)}
    for turn in range(3):
        output = call(module.train(turn < 2), *inputs)
        output.sin().sum().backward()
        case[f"output.{turn}"] = output.detach()
    case |= {f"after.{key}": value for key, value in module.state_dict().items()}
    case |= {f"grad.{key}": value.grad for key, value in module.named_parameters()}
    return {f"{name}.{key}": value.contiguous() for key, value in case.items()}


def convolution_modules():
    signals = nn.Sequential(
        nn.Conv1d(2, 4, 4, padding="same", groups=2),
        nn.ConvTranspose1d(4, 2, 3, stride=3, padding=1, output_padding=2, groups=2, dilation=2),
    )
    images = nn.Sequential(
        nn.ConvTranspose2d(2, 3, (2, 3), stride=(2, 1), padding=(0, 1), output_padding=(1, 0), bias=False),
        nn.Conv2d(3, 1, 2, padding="valid"),
    )
    volumes = nn.Sequential(
        nn.Conv3d(1, 2, (2, 1, 3), stride=(1, 2, 1), padding=(1, 0, 1)), nn.ConvTranspose3d(2, 1, 2, stride=2)
    )
    return (
        module_case("signals", signals, [torch.randn(2, 2, 4)])
        | module_case("images", images, [torch.randn(2, 2, 3)])
        | module_case("volumes", volumes, [torch.randn(1, 1, 1, 3, 2)])
    )


def modules():
    convolutional = nn.Sequential(
        nn.Conv2d(2, 4, (3, 2), stride=(1, 2), padding=(2, 1), dilation=(2, 1), groups=2),
        nn.BatchNorm2d(4, momentum=0.3),
        nn.Tanh(),
        nn.Linear(3, 5, bias=False),
    )
    textual = nn.Sequential(nn.Embedding(7, 4), nn.LayerNorm(4), nn.Linear(4, 3), nn.BatchNorm1d(5, affine=False))
    later = torch.ones(4, 4, dtype=torch.bool).triu(1)
    return (
        module_case("convolutional", convolutional, [torch.randn(2, 2, 3, 5)])
        | module_case("textual", textual, [torch.randint(7, (2, 5))])
        | module_case(
            "causal",
            nn.MultiheadAttention(6, 3, batch_first=True),
            [torch.randn(2, 4, 6)],
            lambda module, x: module(x, x, x, attn_mask=later)[0],
        )
        | module_case(
            "cross",
            nn.MultiheadAttention(6, 2, batch_first=True),
            [torch.randn(3, 6), torch.randn(5, 6), torch.randn(5, 6), torch.randn(3, 5)],
            lambda module, query, key, value, mask: module(query, key, value, attn_mask=mask)[0],
        )
    )


def activations():
    return module_case("prelu", nn.Sequential(nn.PReLU(3), nn.Linear(4, 2), nn.PReLU()), [torch.randn(2, 3, 4)])


def all_results(module, x, *state, lengths=None):
    """The output and the last state of an LSTM or a GRU, in one vector."""
    if lengths is not None:
        x = pack_padded_sequence(x, lengths, module.batch_first, enforce_sorted=False)
    output, last = module(x, (state if len(state) == 2 else state[0]) if state else None)
    if lengths is not None:
        output = pad_packed_sequence(output, module.batch_first)[0]
    return torch.cat([part.flatten() for part in (output, *(last if isinstance(last, tuple) else [last]))])


def recurrent_modules():
    def packed(module, lengths, *inputs):
        return all_results(module, *inputs, lengths=lengths)

    lengths = torch.tensor([2, 4, 1])
    deep = {"num_layers": 2, "bidirectional": True}
    return (
        module_case("lstm", nn.LSTM(2, 3), [torch.randn(4, 2, 2)], all_results)
        | module_case(
            "lstm_projected",
            nn.LSTM(2, 3, **deep, batch_first=True, proj_size=2),
            [lengths, torch.randn(3, 4, 2), torch.randn(4, 3, 2), torch.randn(4, 3, 3)],
            packed,
        )
        | module_case(
            "lstm_unbatched",
            nn.LSTM(2, 2, num_layers=2, bias=False, batch_first=True, dropout=1),
            [torch.randn(3, 2), torch.randn(2, 2), torch.randn(2, 2)],
            all_results,
        )
        | module_case("gru", nn.GRU(3, 2, **deep), [torch.randn(4, 2, 3), torch.randn(4, 2, 2)], all_results)
        | module_case("gru_packed", nn.GRU(2, 3, bias=False), [lengths.clone(), torch.randn(4, 3, 2)], packed)
    )


def norm_modules():
    affine = nn.Sequential(nn.GroupNorm(2, 4), nn.LayerNorm((3, 2), eps=0.1), nn.RMSNorm(2), nn.RMSNorm((4, 3, 2), 0.2))
    plain = nn.Sequential(
        nn.LayerNorm((4, 3), bias=False), nn.GroupNorm(1, 4, 0.1, affine=False), nn.RMSNorm(3, elementwise_affine=False)
    )
    images, signals = torch.randn(2, 4, 3, 2), torch.randn(2, 4, 3)
    return module_case("affine", affine, [images]) | module_case("plain", plain, [signals])


if __name__ == "__main__":
    folder = Path(__file__).parent
    torch.manual_seed(1)
    torch.set_default_dtype(torch.float64)
    dtypes = {"float32": torch.float32, "float64": torch.float64}
    paths = {f"{name}.{key}": trajectory(make, dtypes[key]) for name, make in OPTIMIZERS.items() for key in dtypes}
    save_file(paths, folder / "optimizers.safetensors")
    save_file(modules(), folder / "modules.safetensors")
    torch.manual_seed(3)
    save_file(activations(), folder / "activations.safetensors")
    torch.manual_seed(2)
    save_file(recurrent_modules(), folder / "recurrent.safetensors")
    torch.manual_seed(3)
    save_file(norm_modules(), folder / "norms.safetensors")
    torch.manual_seed(4)
    save_file(convolution_modules(), folder / "convolutions.safetensors")
