"""Whether the day or the month comes first, in a column of times that keeps growing."""

import pandas as pd

from rumorsift_core.tables.times import CLOCK, ORDERS, settle_order


class DayOrder:
    """Looks at each time once, and keeps one of each date.

    Attributes:
        orders: What the times that it has seen leave possible, as ``read_times`` takes it.
    """

    def __init__(self) -> None:
        self.orders: tuple[str, ...] = ORDERS
        self._seen, self._by_date = 0, dict[str, str]()

    def update(self, column: pd.Series) -> bool:
        """Take in the rows that the column has gained, and return whether they change the ``orders``."""
        new = column.iloc[self._seen :].dropna().astype("str")
        # A time with no date in it, such as a count of seconds, would be kept for nothing.
        new = new[~new.str.fullmatch(r"\d*(\.\d*)?")]
        self._by_date |= {CLOCK.sub("", time, count=1): time for time in new.tolist()}
        before, self._seen, self.orders = self.orders, len(column), settle_order(self._by_date.values())
        return self.orders != before
