"""Many diagonal Gaussians as one matrix product."""

import numpy as np

from tonelid.arrays import Floats


def with_squares(observations: Floats) -> Floats:
    """[x², x, 1], in which a diagonal Gaussian's log density is linear."""
    return np.hstack([observations**2, observations, np.ones_like(observations[:, :1])])


def gaussian_matrix(weights: Floats, means: Floats, variances: Floats) -> Floats:
    """Maps `with_squares` to weighted log densities. The parameters' last axis but one must be the mixture."""
    constant = np.log(weights) - 0.5 * (np.log(2 * np.pi * variances) + means**2 / variances).sum(axis=-1)
    rows = np.concatenate([-0.5 / variances, means / variances, constant[..., None]], axis=-1)
    return np.moveaxis(rows, -2, 0).reshape(-1, rows.shape[-1])  # mixture first: summing it adds whole rows
