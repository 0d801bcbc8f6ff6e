"""Prints a benchmark's figures beside their targets, and remembers the misses."""

missed = []


def report(name, value, unit="", *, at_least=None, at_most=None):
    line = f"  {name:<68} {value:>12,.{0 if abs(value) >= 1000 else 3}f} {unit}"
    if at_least is not None or at_most is not None:
        met = (at_least is None or value >= at_least) and (at_most is None or value <= at_most)
        bounds = [
            f"{sign} {bound:g}" for sign, bound in ((">=", at_least), ("<=", at_most)) if bound is not None
        ]
        line += f"  [{' and '.join(bounds)}: {'met' if met else 'MISSED'}]"
        if not met:
            missed.append(name)
    print(line, flush=True)
