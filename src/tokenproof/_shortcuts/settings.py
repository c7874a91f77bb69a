"""The forms that a list of terms takes."""

from tokenproof._base.errors import look_up

WORD_LISTS = ("@identities", "@countries", "@names")
SWAP_FORMS = "a,b,c, a file with one on each line, or @identities, @countries or @names"


def known_list(swap: list[str]) -> None:
    if len(swap) == 1 and swap[0].startswith("@") and "," not in swap[0]:
        look_up(dict.fromkeys(WORD_LISTS), swap[0], "list")
