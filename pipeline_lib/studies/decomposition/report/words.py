"""The study's main finding, and what its terms mean."""

from pipeline_lib.reporting.tables import Table, percent_in_words

TERMS = {
    "dx": "dx is the perturbation that the attack adds to an image to fool one model.",
    "nr": "nr, for noise-reduced, is the same attack on an ensemble of retrained copies of that "
    "model. What is particular to one training run averages out of it.",
    "noise": "noise is what is left of dx when its part along nr is taken out.",
    "original|ensemble|held-out": "The original is the model that dx attacks, and the ensemble is "
    "the copies that nr attacks. Held-out models were attacked by neither, so they show transfer.",
    "[Ff]ooling ratios?": "The fooling ratio is the share of images whose predicted class changes.",
    "[Ss]uccess rates?": "The success rate counts only the images that a model got right before.",
    "epsilon": "Epsilon limits the size of a perturbation, in the units of the images.",
    "[Uu]nit": "A unit vector has a perturbation's direction and a length of 1.",
    "ball": "The ball is all perturbations within epsilon.",
    "arch": "data is an attack on models of the other architectures, so it holds what they share. "
    "arch is what is left of nr when its part along data is taken out. The source is the "
    "architecture that nr attacks.",
    "alpha": "alpha is how much of dx's part along nr is taken out: 0 leaves dx, and 1 leaves "
    "noise.",
    "iFGSM|ifgsm": "iFGSM is the attack that takes small steps along the sign of the loss's "
    "gradient.",
    "MI-FGSM": "MI-FGSM adds momentum to iFGSM, and DI-FGSM resizes the images at random. relay is "
    "perturblab's own attack.",
}


def findings(tables: dict[str, Table], architecture: str) -> list[str]:
    if "table1" not in tables:
        rows = tables["accuracy"].frame.itertuples()
        listed = ", ".join(f"{row.architecture} {row.value:.1%}" for row in rows)
        return [f"Accuracy with no attack: {listed}."]

    def rate(perturbation: str, models: str) -> str:
        return percent_in_words(tables["table1"].cell(perturbation, models))

    return [
        f"An attack on one {architecture} (dx) changes {rate('dx', 'held-out')} of the predictions "
        f"of others that it never saw, and an attack on several (nr) {rate('nr', 'held-out')}. "
        f"The part of dx that nr lacks (noise) changes {rate('noise', 'held-out')} there, and "
        f"{rate('noise', 'original')} on its own model."
    ]
