"""MemGuard's phase I as its authors describe it: one record at a time, by autograd."""

import torch


def plain_noise(g, logits):
    """The noisy scores for one record's ranked logits, or None."""
    plain, kept, weight = logits.softmax(0), None, 0.1
    side = g(plain).sign()
    while weight < 2e5:
        z = logits
        for _ in range(300):
            z = z.detach().requires_grad_()
            scores = z.softmax(0)
            verdict = g(scores)
            if verdict * side <= 0 and z.argmax() == 0:
                break
            hinge = (z[1:].max() - z[0]).relu()
            loss = verdict.abs().sum() + 10 * hinge + weight * (scores - plain).abs().sum()
            (gradient,) = torch.autograd.grad(loss, z)
            z = z - 0.1 * gradient / gradient.norm().clamp(min=1e-30)
        else:
            return kept
        kept, weight = scores.detach(), weight * 10
    return kept
