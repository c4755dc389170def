"""Decomposes an attack on pretrained ImageNet models. Needs `pip install timm`."""

import timm
import torch
from matplotlib.cbook import get_sample_data
from matplotlib.image import imread
from sklearn.datasets import load_sample_images
from torchvision.transforms.functional import five_crop, resize

from pipeline_lib import api


def pretrained(name):
    network = timm.create_model(name, pretrained=True).eval()
    return api.Normalised(network, network.pretrained_cfg["mean"], network.pretrained_cfg["std"])


small, large = pretrained("resnet18.a1_in1k"), pretrained("resnet50.a1_in1k")
photos = [*load_sample_images().images, imread(get_sample_data("grace_hopper.jpg"), "jpg")]
scaled = [resize(torch.tensor(photo).permute(2, 0, 1), 256) / 255 for photo in photos]
images = torch.stack([crop for photo in scaled for crop in five_crop(photo, 224)])
# These photos have no labels. Keep the crops on which both models agree, with that class.
labels = small(images).argmax(1)
agreed = labels == large(images).argmax(1)
images, labels = images[agreed], labels[agreed]

print(f"{len(images)} images")
parts = api.decompose(small, [large], images, labels, epsilon=4 / 255)
mixed = api.recombine(parts.nr, parts.noise, ratio=2, epsilon=4 / 255)
for name, delta in {**vars(parts), "2:1": mixed}.items():
    ratios = [api.score(model, images, delta).fooling_ratio.value for model in (small, large)]
    print(f"{name:6} fools ResNet18 {ratios[0]:4.0%} and ResNet50 {ratios[1]:4.0%}")
