"""Amounts, in cents."""


def written(cents: int) -> str:
    return f"{cents // 100}.{cents % 100:02}"
