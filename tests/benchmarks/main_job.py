"""From folder to submission, CCD against the tuned peer, counting process starts. Needs the `peers` extra.

python tests/benchmarks/main_job.py FOLDER [ROUNDS]

Feature caches are cold in every round. On a new machine, the first round also downloads the weights.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CCD = Path(sys.executable).with_name("ccd")


def run(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def ours(folder, scratch):
    run(CCD, "new", scratch / "project", folder)
    result = run(CCD, "train", scratch / "project", "--json")
    run(CCD, "export", scratch / "project", scratch / "submission.zip")
    return json.loads(result)["f1"]


def peer(folder, scratch):
    script = Path(__file__).with_name("tuned_peer.py")
    return json.loads(run(sys.executable, script, folder, scratch / "submission.csv"))["f1"]


def main(folder, rounds):
    seconds = {ours: [], peer: []}
    for _ in range(rounds):
        for side, times in seconds.items():
            with tempfile.TemporaryDirectory() as scratch:
                started = time.perf_counter()
                f1 = side(folder, Path(scratch))
                times.append(time.perf_counter() - started)
            print(f"{side.__name__}: {times[-1]:.1f} s, validation F1 {f1:.4f}", flush=True)
    print(f"CCD is {statistics.median(seconds[peer]) / statistics.median(seconds[ours]):.2f}× as fast (medians)")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 1)
