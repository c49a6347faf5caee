from itertools import product

import numpy as np
import pytest

from redraft.imaging.graph_cut import list_grid_edges, solve_binary_labeling


def test_list_grid_edges_joins_only_adjacent_masked_pixels():
    mask = np.array([[1, 1, 0], [0, 1, 1]], bool)
    assert sorted(list_grid_edges(mask).T.tolist()) == [[0, 1], [1, 2], [2, 3]]


@pytest.mark.parametrize("seed", range(5))
def test_solve_binary_labeling_equals_exhaustive_search(seed):
    rng, edges = np.random.default_rng(seed), list_grid_edges(np.ones((3, 3), bool))
    switch_costs = rng.integers(-20, 20, 9)
    pair_costs = rng.integers(4, 9, (3, edges.shape[1]))
    table = np.vstack([pair_costs, np.zeros(edges.shape[1])])

    def compute_energy(labels):
        first, second = np.array(labels, int)[edges]
        return switch_costs @ labels + table[2 * first + second, range(len(first))].sum()

    expected = min(map(compute_energy, product([0, 1], repeat=9)))
    assert compute_energy(solve_binary_labeling(switch_costs, edges, pair_costs)) == expected
