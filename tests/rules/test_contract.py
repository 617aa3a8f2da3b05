import functools

import pytest
from reference import catalogue, forecasters

import hedgerow as hr
from hedgerow.testing import check_rule


@pytest.mark.parametrize("gradient", [False, True])
@pytest.mark.parametrize("rule", catalogue.EVERY, ids=str)
def test_rule_keeps_the_contract(rule, gradient):
    reference = functools.partial(forecasters.replay, rule=rule, gradient=gradient)
    check_rule(rule, None if isinstance(rule, hr.Auto) else reference, gradient)


@pytest.mark.parametrize("rule", [hr.Auto(inside=True), hr.Auto(correct=False)], ids=str)
def test_options_of_the_default_keep_the_contract(rule):
    check_rule(rule)
