"""The default does no harm: each invariant, on situations whose sizes and shapes the seed draws."""

import numpy as np
import polars as pl
import pytest

import hedgerow as hr
from hedgerow.engine.recipe import Recipe
from hedgerow.engine.stepper import Stepper
from hedgerow.online.saving import resumed

pytestmark = pytest.mark.parametrize("seed", range(4))
LOSSES = ["square", "absolute"]


@pytest.fixture
def rng(seed):
    return np.random.default_rng(seed)


def rmse(f, y):
    return np.sqrt(np.mean((f - y) ** 2))


def table(y, x, **keys):
    """From arrays that broadcast to the shape of `y`; `x` has one more axis, for the experts."""
    columns = keys | {"y": y} | {f"m{k}": x[..., k] for k in range(x.shape[-1])}
    return pl.DataFrame({name: np.broadcast_to(column, y.shape).ravel() for name, column in columns.items()})


def combined(y, x, *args, **options):
    """Of arrays by series and time."""
    frame = table(y, x, series=np.arange(len(y))[:, None], time=np.arange(y.shape[1]))
    return hr.combine(frame, *args, **options).table["combined"].to_numpy().reshape(y.shape)


def biased(rng, level, series=3):
    """Experts who all overshoot a level, which is given for each time."""
    level = rng.lognormal(3, 2, (series, 1)) * level
    x = level[..., None] * rng.normal(rng.uniform(1.05, 1.3), 0.03, (*level.shape, rng.integers(2, 7)))
    return level * rng.normal(1, 0.03, level.shape), x


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("series", [1, 5])
def test_a_correction_is_0_where_all_agree_on_0(rng, series, loss):
    sun = np.maximum(np.sin(np.arange(300) * 2 * np.pi / rng.integers(12, 30)), 0).round(6)
    for sign in (1, -1):
        y, x = biased(rng, sign * sun, series)
        f = combined(y, x, loss=loss)
        assert not f[:, sun == 0].any()
        assert rmse(f[:, 100:], y[:, 100:]) < 0.9 * rmse(x.mean(axis=2)[:, 100:], y[:, 100:])


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("factor", [1e-3, 0.1, 10.0])
def test_a_correction_follows_the_present_level(rng, factor, loss):
    y, x = biased(rng, np.where(np.arange(230) < 200, 1, factor))
    errors, plain = (f[:, 200:] / y[:, 200:] - 1 for f in (combined(y, x, loss=loss), x.mean(axis=2)))
    assert rmse(errors, 0) < rmse(plain, 0)
    assert abs(errors).max() < abs(plain).max() + 0.1


@pytest.mark.parametrize("spoilt", ["forecasts", "outcomes", "both", "one expert"])
@pytest.mark.parametrize("factor", [1e-3, 10.0, 1e6, -1.0])
def test_no_single_round_moves_later_forecasts_far(rng, spoilt, factor):
    level, day = rng.lognormal(3, 2, (12, 1)), rng.integers(10, 70)
    y = level * rng.normal(1, 0.03, (12, 90))
    x = y[..., None] + level[..., None] * rng.normal(0, [0.03, 0.05, 0.1, 0.2], (12, 90, 4))
    clean, typed = combined(y, x), y.copy()
    typed[:, day] *= factor if spoilt in ("outcomes", "both") else 1
    x[:, day, : {"outcomes": 0, "one expert": 1}.get(spoilt, 4)] *= factor
    after = np.s_[:, day + 1 : day + 11]
    errors, usual = (((f - y) / level)[after] for f in (combined(typed, x), clean))
    assert rmse(errors, 0) < 1.15 * rmse(usual, 0)
    assert abs(errors - usual).max() < 3 * rmse(usual, 0)


SKEWED = {
    "rare sales": lambda rng, shape: (rng.random(shape) < 0.02) * rng.gamma(4, 0.25, shape) / 0.02,
    "counts": lambda rng, shape: rng.poisson(0.2, shape) / 0.2,
    "lognormal": lambda rng, shape: rng.lognormal(-0.72, 1.2, shape),
    "spikes": lambda rng, shape: rng.normal(1, 0.1, shape) * np.where(rng.random(shape) < 0.1, 3, 1) / 1.2,
    "outages": lambda rng, shape: rng.normal(1, 0.05, shape) * (rng.random(shape) > 0.05) / 0.95,
}


@pytest.mark.parametrize("outcomes", SKEWED)
def test_unbiased_experts_of_skewed_outcomes_stay_unbiased(rng, outcomes):
    f = combined(SKEWED[outcomes](rng, (60, 300)), rng.normal(1, 0.1, (60, 300, 3)))
    assert f.mean() == pytest.approx(1, abs=0.03)


def promotions(rng, is_event, experts, knowing=1):
    """The first experts foresee events that multiply the outcome."""
    usual = 100 + 10 * np.sin(np.arange(is_event.shape[-1]))
    truth = usual * np.where(is_event, rng.choice([0, 2, 5]), 1)
    x = np.where(np.arange(experts) < knowing, truth[..., None], usual[:, None])
    return rng.normal(truth, 2), rng.normal(x, 2)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(("experts", "knowing"), [(2, 1), (3, 1), (4, 2), (9, 1), (9, 2), (40, 1)])
def test_an_expert_who_was_right_alone_is_followed_and_never_doubted_again(rng, experts, knowing, loss):
    spacing = rng.integers(20, 300)
    is_event = np.arange(1500) % spacing == spacing - 1
    y, x = promotions(rng, is_event, experts, knowing)
    run = hr.replay(x, y, rule="auto", loss=loss)
    assert set(run.discounted[run.discounted[:, 1] < knowing, 0]) <= {spacing - 1}
    assert rmse(run.predictions[spacing:], y[spacing:]) < 1.1 * rmse(x[spacing:, 0], y[spacing:])


def test_a_proven_expert_can_still_make_a_typing_error(rng):
    y, x = promotions(rng, np.arange(300) % 50 == 49, 4)
    x[220, 0] *= 1000
    assert abs(hr.replay(x, y, rule="auto").predictions - y)[220] < 10


def test_without_the_guard_nothing_is_discounted(rng):
    y, x = promotions(rng, np.arange(100) == 60, 4)
    x[30, 1], y[40] = 1e5, 1e5
    run = hr.replay(x, y, rule=hr.Auto(guard=False))
    assert not run.discounted.size
    assert run.weights[30, 1] > 0.02


def test_an_expert_who_was_right_alone_in_other_series_is_followed(rng):
    is_event = np.arange(60) == 10 + 4 * np.arange(12)[:, None]
    y, x = promotions(rng, is_event, 4)
    assert abs(combined(y, x) - y)[3:][is_event[3:]].max() < 12


def windows(rng, noise, series, horizons=6, origins=25, **keys):
    """Back-test windows. `noise` gives each expert's standard error, by horizon or not."""
    origin, horizon = horizons * np.arange(origins)[:, None], np.arange(1, horizons + 1)
    y = rng.normal(100, 5, (series, origins, horizons))
    x = y[..., None] + noise * rng.normal(size=(*y.shape, np.shape(noise)[-1]))
    return table(y, x, series=np.arange(series)[:, None, None], origin=origin, time=origin + horizon, **keys)


def weights_for(result, series, horizons, **keys):
    """Of three experts who agree, after all that `result` has learned."""
    origin = result.table["time"].max()
    frame = {"series": series, "origin": origin, "time": origin + np.asarray(horizons)} | keys
    later = pl.DataFrame(frame | dict.fromkeys(["m0", "m1", "m2"], 100.0))
    return result.apply(later).weights.select("m0", "m1", "m2").to_numpy()


@pytest.mark.parametrize("series", [1, 10])
def test_a_new_series_and_unseen_horizons_get_what_the_rest_has_taught(rng, series):
    best = rng.integers(3)
    result = hr.combine(windows(rng, np.where(np.arange(3) == best, 0.5, 5), series))
    for name in (0, 99):
        assert weights_for(result, name, np.arange(1, 31))[:, best].min() > 0.6


def test_without_the_pool_a_new_series_starts_from_the_mean(rng):
    result = hr.combine(windows(rng, [0.5, 5, 5], 10), hr.Auto(pool=False))
    np.testing.assert_allclose(weights_for(result, 99, [1, 2]), 1 / 3)


def test_a_lone_series_gets_what_replay_gives(rng):
    y, x = biased(rng, np.ones(80), series=1)
    np.testing.assert_allclose(combined(y, x)[0], hr.replay(x[0], y[0], rule="auto").predictions, rtol=1e-12)


def test_weights_hardly_vary_over_horizons_where_skill_does_not(rng):
    weights = weights_for(hr.combine(windows(rng, [1, 1.5, 2], 20, 24, 6)), 0, np.arange(1, 25))
    assert abs(np.diff(weights, axis=0)).max() < 0.05


@pytest.mark.parametrize("series", [1, 20])
def test_weights_turn_smoothly_where_experts_swap_skill_over_horizons(rng, series):
    rising = np.linspace(0.3, 4, 12)
    result = hr.combine(windows(rng, np.column_stack([rising, rising[::-1], np.full(12, 5)]), series, 12))
    weights = weights_for(result, 0, np.arange(1, 13))
    assert weights[0, 0] > 0.6
    assert weights[-1, 1] > 0.5
    assert -0.4 < np.diff(weights[:, 0]).min() < np.diff(weights[:, 0]).max() < 0.01


def test_weights_turn_smoothly_over_quantile_levels(rng):
    """One expert has the lower quantiles right, and another the upper."""
    levels = np.arange(1, 10) / 10
    right = np.log(levels / (1 - levels))
    y = np.broadcast_to(rng.logistic(100, 1, (20, 40, 1)), (20, 40, 9))
    x = 100 + right[:, None] + np.column_stack([np.maximum(right, 0), np.minimum(right, 0), right]) * 2
    frame = table(y, x, series=np.arange(20)[:, None, None], time=np.arange(40)[:, None], quantile=levels)
    weights = hr.combine(frame).weights["m0"].to_numpy().reshape(y.shape)[:, -1].mean(axis=0)
    assert weights[0] > weights[-1] + 0.1
    assert abs(np.diff(weights)).max() < 0.35


def test_it_costs_little_on_a_short_panel_of_equal_experts(rng):
    truth = rng.normal(100, 5, (100, 30))
    y, x = rng.normal(truth), rng.normal(truth[..., None], 1, (100, 30, 5))
    assert rmse(combined(y, x), y) < 1.008 * rmse(x.mean(axis=2), y)


def test_rows_that_count_more_teach_more(rng):
    is_heavy = rng.random(400) < 0.3
    y = rng.normal(100, 5, 400)
    x = y[:, None] + np.where(is_heavy[:, None], [0.5, 3], [3, 0.5]) * rng.normal(size=(400, 2))
    frame = table(y, x, time=np.arange(400))
    plain = hr.combine(frame).weights["m0"][200:].mean()
    weighted = hr.combine(frame.with_columns(w=np.where(is_heavy, 50.0, 1.0)), weight="w").weights["m0"]
    assert plain < 0.5 < weighted[200:].mean()


def test_the_state_is_small(rng):
    recipe, experts = Recipe.of("auto", "square"), rng.integers(2, 9)
    assert 8 * recipe.forecaster.fields["stack"][0].item.size(experts) <= 2048


def test_a_state_starts_from_saved_weights_and_keeps_them_as_long_as_they_have_earned(rng):
    weights, prior, recipe = rng.dirichlet(np.ones(4)), rng.uniform(1, 2, 4), Recipe.of("auto", "square")
    truth, drifts = rng.normal(100, 5, 12), []
    x, y = rng.normal(truth[:, None], 1, (12, 4)), rng.normal(truth)
    for rounds in (2, 300):
        fields = {"weights": weights[None], "prior": prior[None], "rounds": np.full((1, 1), rounds)}
        state = resumed(recipe, 4, fields, False).take(0)
        stepper, moves = Stepper(recipe, state, recipe.round_type.zeros(4, 1), prior, True), []
        for stepper.x[:], stepper.outcome[0] in zip(x, y, strict=True):
            stepper.issue()
            moves.append(abs(state.weights - weights).max())
            stepper.learn()
        drifts.append(np.mean(moves))
    assert moves[0] < 0.03
    assert drifts[1] < drifts[0]


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("sound", [1, 2, 5])
@pytest.mark.parametrize("times", [0.0, 2.0, 1000.0])
def test_an_expert_who_is_always_far_off_costs_next_to_nothing(rng, times, sound, loss):
    level = rng.lognormal(3, 2, (3, 1)) * (1 + np.sin(np.arange(200) / rng.uniform(3, 20)) / 9)
    y, x = level * rng.normal(1, 0.02, level.shape), level[..., None] * rng.normal(1, 0.02, (3, 200, sound))
    f = combined(y, np.dstack([x, times * level]), loss=loss)
    assert rmse((f / y)[:, 30:], 1) < 1.05 * rmse((x.mean(axis=2) / y)[:, 30:], 1)
