import numpy as np
import pytest
from scipy.sparse import csr_matrix

from hf_agn.statistics.probes import leave_one_out_ridge_scores, mahalanobis_centroids, ridge_scores


@pytest.mark.parametrize("stored_as", [np.asarray, csr_matrix])
@pytest.mark.parametrize(("rows", "width", "labels"), [(12, 4, 3), (5, 9, 1), (1, 3, 2), (4, 3, 0)])
def test_ridge_scores_are_those_of_the_normal_equations(stored_as, rows, width, labels):
    random = np.random.default_rng(0)
    features = random.normal(size=(rows, width))
    targets = random.normal(size=(rows, labels))
    left_out = leave_one_out_ridge_scores(stored_as(features), targets)
    for row in range(rows):
        known = np.delete(features, row, axis=0)
        wanted = np.delete(targets, row, axis=0)
        weights = np.linalg.solve(known.T @ known + np.eye(width), known.T @ wanted)
        refitted = ridge_scores(stored_as(known), wanted, stored_as(features[[row]]))
        assert left_out[row] == pytest.approx(features[row] @ weights)
        assert refitted[0] == pytest.approx(features[row] @ weights)


def test_mahalanobis_scores_differ_as_the_squared_distances_do():
    whitening = np.diag([1.0, 0.5])
    means = np.array([[0.0, 0.0], [2.0, 4.0]])
    scores = mahalanobis_centroids(means @ whitening, whitening) @ [2.0, 2.0, 1.0]
    assert scores[1] - scores[0] == pytest.approx((4 + 1) - (0 + 1))
