"""The cost of a run from Python, beside that of numpy.add. It needs a release build: pip install ./python"""

import statistics
import timeit
from pathlib import Path

import numpy as np
import tosajit

BATCHES, RUNS = 21, 20_000


def main() -> None:
    model = tosajit.load(Path(__file__).with_name("add.mlir"))
    a, b = np.arange(4, dtype=np.float32), np.full(4, 10, np.float32)
    assert np.array_equal(model(a, b)[0], a + b)
    for name, function in [("tosajit", model), ("numpy.add", np.add)]:
        batches = timeit.repeat("f(a, b)", globals={"f": function, "a": a, "b": b}, repeat=BATCHES, number=RUNS)
        times = [1e6 * batch / RUNS for batch in batches]
        print(f"{name}: median {statistics.median(times):.2f} us, best {min(times):.2f} us per run")


if __name__ == "__main__":
    main()
