"""Stands in for your own work: writes an image folder and four checkpoints, from the digits."""

from pathlib import Path

import torch
from network import build
from PIL import Image
from sklearn.datasets import load_digits

digits = load_digits()
pixels, labels = torch.tensor(digits.images * 255 / 16).byte(), torch.tensor(digits.target)
for number in range(1500, len(labels)):
    folder = Path("images") / f"digit {labels[number]}"
    folder.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels[number].numpy()).save(folder / f"{number}.png")

inputs = (pixels[:, None].expand(-1, 3, -1, -1) / 255 - 0.3) / 0.4
Path("checkpoints").mkdir(exist_ok=True)
for seed in range(4):
    torch.manual_seed(seed)
    model = build(10)
    optimiser = torch.optim.Adam(model.parameters(), 0.01)
    for batch in torch.randint(1500, (150, 64)):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(model(inputs[batch]), labels[batch]).backward()
        optimiser.step()
    torch.save({"state_dict": model.state_dict(), "seed": seed}, f"checkpoints/{seed}.pt")
