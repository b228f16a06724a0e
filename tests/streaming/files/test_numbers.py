import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gaspath.models.errors import InputError
from gaspath.streaming.files import delimited
from gaspath.streaming.files.numbers import Numbers
from gaspath.streaming.files.sheet import LINE


@given(
    st.lists(st.integers(-(10**12), 10**12), min_size=1, max_size=8),
    st.sampled_from([(".", ""), (".", ","), (".", "'"), (",", ""), (",", "."), (",", "\u202f"), (",", " ")]),
    st.sampled_from([",", ";", "\t"]),
)
def test_any_countrys_numbers_come_back(cents, marks, separator):
    texts = [f"{n / 100:,.2f}".translate({ord("."): marks[0], ord(","): marks[1]}) for n in cents]
    block = pl.DataFrame({LINE: range(len(texts)), "x": texts})
    values, unread = Numbers("f", None, separator).parse(block)
    assert (values["x"].to_list(), unread["x"].any()) == ([n / 100 for n in cents], False)


@pytest.mark.parametrize(
    ("text", "cell"), [("EGT\tFF\n5\t6\n1,234\t7\n", "1,234"), ("EGT;FF\n5;6\n1.234;7\n", "1.234")]
)
def test_a_doubtful_number_names_line_value_and_fix(load, text, cell):
    with pytest.raises(InputError, match=f"line 3: EGT is {cell}, which may be 1.234 or 1234. Set decimal"):
        load(text)
    assert load(text, file={"decimal": cell[1]}).records.values[1, 0] == 1.234
    assert load(text, file={"decimal": ",."[cell[1] == ","]}).records.values[1, 0] == 1234


def test_a_cell_far_down_settles_the_doubt(load, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK", 64)
    values = load("EGT;FF\n" + "1.234;7\n" * 300 + "1;7,5\n").records.values
    assert values.tolist() == [[1234, 7]] * 300 + [[1, 7.5]]


def test_a_column_keeps_its_own_decimal_mark(load):
    assert load("EGT;FF\n1.234;1,234\n1.5;1,5\n").records.values.tolist() == [[1.234, 1.234], [1.5, 1.5]]


def test_what_a_file_shows_outranks_the_profile(load):
    assert load("EGT,FF\n1.234,0.5\n", file={"decimal": ","}).records.values.tolist() == [[1.234, 0.5]]


def test_accountants_negatives(load):
    assert load("cycle;EGT;FF\n1;(2,4);1.250,5-\n").records.values.tolist() == [[-2.4, -1250.5]]
