"""A match run: each patient's chance, a fair lottery, its draw, and a new plan after a failed crossmatch."""

import kepflow


def hard_to_match(exchange: kepflow.Exchange) -> float:
    """A level of the objective: how many of an exchange's recipients have a PRA of 95% or more."""
    return sum((gift.recipient.pra or 0) >= 0.95 for gift in exchange.transplants)


pool = kepflow.generate(model="uk", pairs=100, altruists=5)

found = kepflow.sample(pool, precision=0.01, plans=1000)
print(found)
print(found.chances.merge(pool.recipients).groupby("blood_group").chance.mean())
print("Different sets of recipients in 1,000 draws:", len({row.tobytes() for row in found.matched}))

levels: list[kepflow.flags.Level] = ["transplants", hard_to_match]
fair = kepflow.lottery(pool, objective=levels, rule="leximin")
drawn = kepflow.draw(fair, seed="3 1 4 1 5")
print(drawn.plan)

failed = drawn.plan.iloc[0]
again = kepflow.solve(pool, objective=levels, keep=drawn, exclude=f"arc:{failed.donor}:{failed.recipient}")
print(f"{len(drawn.plan)} transplants were drawn, and {len(again.plan)} can still go ahead.")
