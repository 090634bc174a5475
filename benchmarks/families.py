"""Kernels as users commonly write them, beyond the yardstick's: `jumar run families.py [CASE...]`."""

import family_products
import family_reductions
import family_streams
from yardstick import main

CASES = [*family_streams.CASES, *family_reductions.CASES, *family_products.CASES]

if __name__ == "__main__":
    main(CASES, floor=0.5, mean=1.0)
