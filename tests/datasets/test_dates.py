import pandas as pd
import pytest

from foldrank.datasets.dates import infer_central_year, parse_dates


@pytest.mark.parametrize("date_format", ["%m/%d/%y", "%d-%b-%y", "%b %d, %y %H:%M", "%m.%d.%y %H:%M"])
@pytest.mark.parametrize("years", [[1940, 1968, 1969, 1987, 2005], [1930, 1960], [2010, 2024], [1998, 2031], [1985]])
def test_two_digit_years_take_the_shortest_span(years, date_format):
    dates = pd.to_datetime([f"{year}-08-17" for year in years])
    texts = dates.strftime(date_format)
    assert pd.to_datetime(parse_dates(texts, False, infer_central_year(texts)), unit="s").tolist() == dates.tolist()


def test_four_digit_years_decide_the_century_of_the_others():
    texts = ["1921-03-04", "3/14/1925", "3/14/24", "NA"]
    assert pd.Timestamp(parse_dates(texts, False, infer_central_year(texts))[2], unit="s").year == 1924
