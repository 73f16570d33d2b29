"""PyTorch at its fastest, for frameworks.py: batches of like length, padded and unmasked.

It gets token ids that are already in memory, and its pooling doesn't exclude padding.
"""

import itertools

import numpy as np
import torch
from torch import nn

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
EDGES = 2  # The start and end tokens.
BATCH = 64


class BiLstmMax(nn.Module):
    def __init__(self, arrays, size):
        super().__init__()
        words = 1 + max(arrays[name].max() for name in arrays if name.startswith(("arr", "ids")))
        self.embedding = nn.Embedding(words, int(arrays["inputs"])).requires_grad_(False)
        self.lstm = nn.LSTM(int(arrays["inputs"]), size, bidirectional=True)
        self.head = nn.Sequential(nn.Linear(2 * size, 16), nn.Linear(16, 8), nn.Linear(8, 2))
        self.to(DEVICE)

    def forward(self, ids):
        ids = torch.from_numpy(np.pad(ids, [(0, 0), (1, 1)]).T.astype("i8")).to(DEVICE)
        return self.lstm(self.embedding(ids))[0].max(dim=0).values


def training(inputs, size, batches, bfloat16):
    arrays = dict(np.load(inputs))
    model = BiLstmMax(arrays, size)
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    optimizer = torch.optim.Adam(weights, 1e-3, fused=True)
    stream = (arrays[f"arr_{number}"] for number in itertools.count())

    def work():
        tokens = 0
        for ids in itertools.islice(stream, batches):
            labels = torch.arange(2, device=DEVICE).repeat(len(ids))
            with torch.autocast(DEVICE, torch.bfloat16, enabled=bfloat16):
                logits = model.head(model(ids.reshape(len(labels), -1)))
                loss = nn.functional.cross_entropy(logits, labels)
            optimizer.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(weights, 5.0)
            optimizer.step()
            loss.item()
            tokens += np.count_nonzero(ids[:, 0]) + EDGES * len(ids)
        return tokens

    return work


def encoding(inputs, size):
    arrays = dict(np.load(inputs))
    model, lengths = BiLstmMax(arrays, size).eval(), np.count_nonzero(arrays["ids"], axis=1)

    @torch.inference_mode()
    def work():
        for rows in _by_length(lengths):
            model(arrays["ids"][rows, : lengths[rows].max()]).cpu()
        return int(arrays["tokens"])

    return work


def _by_length(lengths):
    return np.split(np.argsort(lengths), range(BATCH, len(lengths), BATCH))
