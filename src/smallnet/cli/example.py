"""`smallnet example`."""

import math
import random

_ROWS = 600
_GRAVITY_M_S2 = 9.81
_TIMER_NOISE_S = 0.01


def example() -> None:
    """Print a table to try smallnet on: simulated timings of a pendulum."""
    rng = random.Random(0)
    print("length_m,amplitude_deg,mass_kg,period_s")
    for _ in range(_ROWS):
        length_m, amplitude_deg, mass_kg = rng.uniform(0.1, 2), rng.uniform(5, 160), rng.uniform(0.1, 5)
        # The exact period is the small-angle one over the arithmetic-geometric mean of 1 and cos(amplitude / 2).
        a, b = 1.0, math.cos(math.radians(amplitude_deg) / 2)
        for _ in range(6):
            a, b = (a + b) / 2, math.sqrt(a * b)
        period_s = 2 * math.pi * math.sqrt(length_m / _GRAVITY_M_S2) / a + rng.gauss(0, _TIMER_NOISE_S)
        print(f"{length_m:.4f},{amplitude_deg:.2f},{mass_kg:.2f},{period_s:.3f}")
