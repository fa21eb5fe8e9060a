"""Content quotas: which kinds of item a sitting should take next. Items of one kind meet the same quotas."""

from collections.abc import Iterator
from itertools import chain, permutations

import numpy as np
import pandas as pd

from psychotext.assembly import request
from psychotext.exceptions import OptionError

_SLACK = 1e-6
_MOST_RESERVATIONS = 64  # for one pair of columns


class Content:
    """A quota is a count with a least and a most, or a share to be kept at every length.

    Shares follow Kingsbury and Zara (1989): the next item is from the area that is furthest behind.
    """

    def __init__(self, quotas: request.Quotas | None, attributes: pd.DataFrame, max_items: int) -> None:
        self.max_items = max_items
        by_count: dict[str, list[request.Quota]] = {}
        by_share: dict[str, list[tuple[np.ndarray, float]]] = {}
        for column, value, members, amount in request.quota_members(quotas, attributes):
            if isinstance(amount, float) and 0 <= amount <= 1:
                by_share.setdefault(column, []).append((members, amount))
            else:
                quota = request.counted_quota(column, value, members, amount, max_items)
                by_count.setdefault(column, []).append(quota)
        if both := sorted(by_share.keys() & by_count.keys()):
            raise OptionError(f'The quotas on "{both[0]}" mix counts with shares. Use one or the other.')
        shares = [area for column, areas in by_share.items() for area in _with_rest(column, areas)]
        self.counted = list(chain.from_iterable(by_count.values()))
        implied = [
            each for pair in permutations(by_count.values(), 2) for each in _reservations(*pair, max_items)
        ]
        limits = self.counted + implied

        memberships = [quota.members for quota in limits] + [members for members, _ in shares]
        by_item = np.array(memberships, dtype=float).reshape(-1, len(attributes)).T
        self.memberships, self.kinds = np.unique(by_item, axis=0, return_inverse=True)
        self._shares = np.array([share for _, share in shares])
        self._least, self._most = np.array([(quota.least, quota.most) for quota in limits]).reshape(-1, 2).T
        # Quotas x columns. An implied quota has no least, and so needs no column.
        columns = [column for column, own in by_count.items() for _ in own] + [None] * len(implied)
        self._columns = pd.get_dummies(columns).to_numpy(float)

    @property
    def n_quotas(self) -> int:
        return self.memberships.shape[1]

    def is_met(self, counts: np.ndarray) -> np.ndarray:
        """Which sittings have the least of every quota. ``counts`` is sittings x quotas, here and below."""
        if not self.counted:
            return np.ones(len(counts), bool)
        return (counts[:, : len(self._least)] >= self._least).all(axis=1)

    def priorities(self, counts: np.ndarray, n_asked: int) -> np.ndarray:
        """Sittings x kinds: the higher, the more a kind is needed. Minus infinity bars it.

        First come the columns whose unmet quotas need every remaining item, then any unmet quota, so that a
        sitting may stop as soon as it is precise enough, and then the shares.
        """
        counts, share_counts = np.hsplit(counts, [len(self._least)])
        in_quota, in_share = np.vsplit(self.memberships.T, [len(self._least)])
        lacking = np.maximum(self._least - counts, 0)
        is_pressing = (lacking @ self._columns >= self.max_items - n_asked) @ self._columns.T * (lacking > 0)
        behind = np.round(self._shares * (n_asked + 1) - share_counts, 6) @ in_share
        priority = 2 * (is_pressing @ in_quota) + (lacking @ in_quota > 0) + np.arctan(behind) / np.pi
        return np.where((counts >= self._most) @ in_quota > 0, -np.inf, priority)


def _reservations(
    needs: list[request.Quota], rooms: list[request.Quota], max_items: int
) -> Iterator[request.Quota]:
    """The limits that keep room in one column's quotas for those of another (Hall's marriage condition).

    If all essays are on history, then with two essays and five history items at most three are no essay.
    """
    unnamed = ~np.any([room.members for room in rooms], axis=0)
    members = np.array([*(room.members for room in rooms), unnamed])
    least, most = np.array([*((room.least, room.most) for room in rooms), (0, max_items)]).T
    occupied = frozenset(np.flatnonzero(members.any(axis=1)).tolist())
    places = [frozenset(np.flatnonzero(members[:, need.members].any(axis=1)).tolist()) for need in needs]
    unions = dict.fromkeys(places)
    for own in places:
        unions |= dict.fromkeys([own | other for other in unions][: max(_MOST_RESERVATIONS - len(unions), 0)])
    for union in (each for each in unions if each != occupied):
        inside, confined = (
            sorted(union),
            [need for need, own in zip(needs, places, strict=True) if own <= union],
        )
        room = min(most[inside].sum(), max_items - least.sum() + least[inside].sum())
        others = members[inside].any(axis=0) & ~np.any([need.members for need in confined], axis=0)
        yield request.Quota("room for another quota", others, 0, room - sum(need.least for need in confined))


def _with_rest(column: str, areas: list[tuple[np.ndarray, float]]) -> list[tuple[np.ndarray, float]]:
    """The areas of a column, and one more for the items that none of them names."""
    members, shares = zip(*areas, strict=True)
    rest, total = ~np.any(members, axis=0), sum(shares)
    if total > 1 + 0.01 + _SLACK or (total < 1 - 0.02 - _SLACK and not rest.any()):
        raise OptionError(f'The shares of "{column}" add up to {total:.0%}. Make them add up to 100%.')
    return [*areas, (rest, max(1 - total, 0))]
