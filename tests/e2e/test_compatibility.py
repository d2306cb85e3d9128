"""No flag, variable, JSON field, route or metric goes or changes. New ones are always allowed."""

import pytest
from interface import LISTS, broken, frozen, offered


@pytest.mark.parametrize("name", LISTS)
def test_what_was_released_is_still_there(name):
    assert frozen(name)
    assert broken(frozen(name), offered(name)) == []


def test_losses_and_changes_are_noticed_and_additions_are_not():
    promised = {"run -q", "run -o VALUE", "top .a number", "top .b number", "top .c number"}
    lines = {"run -q VALUE", "run -o VALUE", "top .a null", "top .b null", "top .b string", "new"}
    assert broken(promised, lines) == ["run -q", "top .b number", "top .c number"]
