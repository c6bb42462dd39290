"""How much faster exports are served than by another commit's code. It prints Markdown.

Each side makes its own 8-bit exports of the models that serving.py trained on sst2.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from public_sets import ROOT, read

from hf_agn.utils.escaping import markdown_table

ROWS, TEXTS, REPEATS = 1_000_000, 600, 9
TIMED = """
import json, sys, time, hf_agn
predictor, (warm_up, texts) = hf_agn.load(sys.argv[1]), json.load(sys.stdin)
predictor.predict(warm_up)
clock = time.perf_counter()
predictor.predict(texts)
print(time.perf_counter() - clock)
"""


def python(code: Path, *arguments: object, given: str = "") -> str:
    command = [sys.executable, *map(str, arguments)]
    return subprocess.check_output(command, cwd=code, input=given, text=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with a folder of splits for each set")
    parser.add_argument("models", type=Path, help="the folder that serving.py filled")
    parser.add_argument("commit", help="one that can open those models")
    arguments = parser.parse_args()
    train, test = (read(arguments.data / "sst2", split).texts for split in ("train", "test"))
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        sides = {"other": scratch / "code", "this": ROOT}
        sides["other"].mkdir()
        archive = subprocess.check_output(["git", "archive", arguments.commit], cwd=ROOT)
        subprocess.run(["tar", "x"], input=archive, cwd=sides["other"], check=True)
        source = scratch / "texts.txt"
        source.write_text("".join(f"{train[row % len(train)]} {row}\n" for row in range(ROWS)))
        for side, code in sides.items():
            for name in ("student", "default"):
                model, export = arguments.models.resolve() / "sst2" / name, f"{side}-{name}"
                python(
                    code, "-m", "hf_agn", "export", model, "--int8", "--output", scratch / export
                )

        files, encoders = {}, {side: [] for side in sides}
        for side, code in sides.items():
            clock, output = time.perf_counter(), scratch / f"{side}.csv"
            python(
                code,
                "-m",
                "hf_agn",
                "predict",
                scratch / f"{side}-student",
                source,
                "--output",
                output,
            )
            files[side] = time.perf_counter() - clock
        texts = json.dumps([train[:100], test[:TEXTS]])
        for side in [*sides] * REPEATS:
            printed = python(sides[side], "-c", TIMED, scratch / f"{side}-default", given=texts)
            encoders[side].append(float(printed))
    seconds = {
        f"the student, {ROWS:,} rows from file to file": list(files.values()),
        f"the encoder, {TEXTS} texts": list(map(statistics.median, encoders.values())),
    }
    lines = [[job, f"{a:.1f}", f"{b:.1f}", f"{a / b:.2f}"] for job, (a, b) in seconds.items()]
    print(markdown_table(["job", f"seconds at {arguments.commit}", "now", "ratio"], lines))


if __name__ == "__main__":
    main()
