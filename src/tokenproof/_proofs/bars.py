"""What a proof counts as shown and as relied on. The `Thresholds` of an audit start from these."""

import math

TOP_WORDS, TOP_SHARE, MOST_TOP_WORDS = 3, 0.2, 5
LEAST_EFFECT, LEAST_EFFECT_SHARE = 1.0, 0.25


def words_seen(
    length: int, fewest: int = TOP_WORDS, share: float = TOP_SHARE, most: int | None = MOST_TOP_WORDS
) -> int:
    """By the reader of a text of so many words."""
    return min(max(fewest, min(math.ceil(share * length), most or length)), length // 2)
