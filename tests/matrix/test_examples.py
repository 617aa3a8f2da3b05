import numpy as np


def test_zero_sum_game(example):
    payoffs = np.array([[0, -1, 2], [1, 0, -1], [-2, 1, 0]])
    rows, columns, lower, upper = example("zero_sum_game")["solve"](payoffs, 500)
    assert -0.05 < lower <= 0 <= upper < 0.05
    np.testing.assert_allclose([rows, columns], [[0.25, 0.5, 0.25]] * 2, atol=0.03)


def test_quantum_game(example, rng, hermitian):
    observable = hermitian(rng, 6, complex)
    rho, sigma, lower, upper = example("quantum_game")["solve"](observable, 2, 3, 500)
    assert lower <= np.trace(observable @ np.kron(rho, sigma)).real <= upper < lower + 0.1


def test_online_pca(example, rng):
    stream = 0.03 * rng.standard_normal((150, 200))
    stream[:, 0] = rng.choice([-1, 1], 150)
    learner = example("online_pca")["track"](stream)
    assert abs(learner.direction[0]) > 0.9
    assert learner.certificate().regret < learner.certificate().bound
