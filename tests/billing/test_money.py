from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from billing import money

CURRENCIES = st.sampled_from(["USD", "EUR", "GBP", "JPY", "ISK", "HUF", "KWD", "CAD"])


@pytest.mark.parametrize(
    ("typed", "currency", "amount"),
    [
        ("19.99", "USD", 1999),
        ("$5", "USD", 500),
        (" 1,234.50 ", "USD", 123450),
        (".5", "USD", 50),
        ("18.500", "USD", 1850),
        ("1800", "JPY", 1800),
        ("¥1,800", "JPY", 1800),
        ("1800", "ISK", 180000),
        ("1.25", "KWD", 1250),
    ],
)
def test_an_amount_is_read_as_meant(typed, currency, amount):
    assert money.parse(typed, currency) == amount


@pytest.mark.parametrize(
    ("typed", "currency"),
    [
        *(
            (text, "USD")
            for text in ["", "$", "19.999", "19,99", "-5", "1e3", "NaN", "€5", "9" * 9]
        ),
        ("1800.5", "JPY"),
        ("10.5", "ISK"),
    ],
)
def test_an_unclear_amount_is_refused(typed, currency):
    with pytest.raises(ValueError, match=r"amount|charged"):
        money.parse(typed, currency)


@given(st.integers(0, 999_999), CURRENCIES)
def test_what_is_shown_reads_back_the_same(steps, currency):
    amount = steps * money.step(currency)
    assert money.parse(money.show(amount, currency), currency) == amount


def test_10000_over_three_shipments():
    assert money.split(10000, [1, 1, 1]) == [3334, 3333, 3333]


@given(st.integers(0, 10**8), st.lists(st.integers(0, 10**6), min_size=1, max_size=12))
def test_a_split_loses_nothing_and_is_within_one_unit_of_fair(amount, weights):
    shares = money.split(amount, weights)

    assert sum(shares) == amount
    for share, weight in zip(shares, weights, strict=True):
        assert not any(weights) or abs(share - Fraction(amount * weight, sum(weights))) < 1
