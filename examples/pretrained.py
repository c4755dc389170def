"""Decomposes an attack on pretrained ImageNet models. Needs `pip install timm`."""

import timm
import torch
from sklearn.datasets import load_sample_images
from torchvision.transforms.functional import five_crop, resize

from pipeline_lib import api


def pretrained(name):
    network = timm.create_model(name, pretrained=True).eval()
    return api.Normalised(network, network.pretrained_cfg["mean"], network.pretrained_cfg["std"])


small, large = pretrained("resnet18.a1_in1k"), pretrained("resnet50.a1_in1k")
photos = [torch.tensor(photo).permute(2, 0, 1) for photo in load_sample_images().images]
images = torch.stack([crop for p in photos for crop in five_crop(resize(p, 256), 224)]) / 255
labels = small(images).argmax(1)  # These photos have no labels, so the model's own stand in.

parts = api.decompose(small, [large], images, labels, epsilon=4 / 255)
mixed = api.recombine(parts.nr, parts.noise, ratio=2, epsilon=4 / 255)
for name, delta in {**vars(parts), "2:1": mixed}.items():
    ratios = [api.score(model, images, delta).fooling_ratio.value for model in (small, large)]
    print(f"{name:6} fools ResNet18 {ratios[0]:4.0%} and ResNet50 {ratios[1]:4.0%}")
