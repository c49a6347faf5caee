"""Minimizes an energy with one binary variable per node, by a minimum cut."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order, maximum_flow

CAPACITY_SCALE = 8  # `maximum_flow` needs integers.


def list_grid_edges(mask: NDArray[np.bool_]) -> NDArray[np.intp]:
    """Return the adjacent pixels of `mask` as indices into `array[mask]`, with shape (2, E)."""
    indices = np.full(mask.shape, -1)
    indices[mask] = np.arange(mask.sum())
    edges = np.hstack([[each[:-1].ravel(), each[1:].ravel()] for each in (indices, indices.T)])
    return edges[:, edges.min(axis=0) >= 0]


def solve_binary_labeling(
    switch_costs: np.ndarray, edges: NDArray[np.intp], pair_costs: np.ndarray
) -> NDArray[np.bool_]:
    """Return which nodes take label 1.

    `switch_costs` is each node's cost of label 1 minus that of label 0. `edges` has shape (2, E).
    `pair_costs` has shape (3, E): the costs of the labels (0, 0), (0, 1) and (1, 0), which must
    satisfy the triangle inequality. The labels (1, 1) cost nothing.
    """
    node_count, (first, second) = len(switch_costs), edges
    neither, only_second, only_first = pair_costs
    shift = (only_first - only_second) / 2
    unary = (
        switch_costs
        + np.bincount(first, shift - neither / 2, node_count)
        + np.bincount(second, -shift - neither / 2, node_count)
    )
    coupling = np.maximum(only_first + only_second - neither, 0) / 2
    nodes, source, sink = np.arange(node_count), node_count, node_count + 1
    tails = np.concatenate([first, second, np.where(unary < 0, source, nodes)])
    heads = np.concatenate([second, first, np.where(unary < 0, nodes, sink)])
    capacities = CAPACITY_SCALE * np.concatenate([coupling, coupling, np.abs(unary)])
    graph = sparse.csr_array((capacities.round().astype(np.int32), (tails, heads)), (sink + 1,) * 2)
    # A sparse difference stores no zeros, so the saturated edges are gone.
    residual = graph - maximum_flow(graph, source, sink).flow
    labels = np.zeros(sink + 1, bool)
    labels[breadth_first_order(residual, source, return_predecessors=False)] = True
    return labels[:node_count]
