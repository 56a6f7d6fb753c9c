"""Tables 1 to 3 of Huang and Jin (2011) on Corel-1K, as Markdown, beside the printed figures.

    python benchmarks/paper_tables.py DATA

DATA/corel1k holds the ten class folders. As in the paper: paper B alone, PCA, precision at 25.
"""

import argparse
from pathlib import Path

from roi_qdrant.evaluation import LabelledSet, evaluate

RETURNED = 25
PAPER_B = "paper:blend=0,pca=true"

# The paper numbers its classes and names none. This is Corel-1K's own order.
CLASSES = "africa beach buildings buses dinosaurs elephants flowers horses mountains food".split()  # noqa: SIM905

TABLE_1 = {0.2: 63.370, 0.25: 64.104, 0.3: 64.520, 0.35: 64.712, 0.4: 64.672, 0.45: 64.472, 0.5: 63.736}

# Each column: its title, our settings, and the printed precision of each class.
PRINCIPAL = [41.10, 41.10, 47.18, 69.54, 99.86, 61.34, 97.14, 89.66, 42.54, 54.26]
TABLE_2 = [
    ("Principal component", "coarseness=false", PRINCIPAL),
    (
        "(r+g+b)/3",
        "coarseness=false,intensity=mean",
        [40.08, 40.36, 46.16, 69.76, 99.86, 60.76, 96.76, 89.40, 41.84, 53.68],
    ),
    (
        "Luma",
        "coarseness=false,intensity=luma",
        [41.58, 40.46, 45.78, 66.86, 99.89, 58.50, 95.58, 88.42, 41.30, 52.06],
    ),
]
TABLE_3 = [
    (
        "1: means of 34 maps",
        "coarseness=false,deviations=false",
        [45.24, 40.48, 43.20, 56.16, 98.56, 51.36, 89.16, 80.60, 39.96, 43.16],
    ),
    ("2: and deviations", "coarseness=false", PRINCIPAL),
    (
        "3: and coarseness",
        "alpha=0.35",
        [43.32, 42.96, 47.60, 70.56, 99.80, 62.67, 97.52, 89.64, 42.62, 54.44],
    ),
]


def compared(figures, printed):
    ours = 100 * figures["precision"]
    return f"{ours:.1f} / {printed:.1f} ({ours - printed:+.1f})"


def print_table(title, heading, rows):
    print(f"\n{title}\n")
    for row in (heading, ["---"] * len(heading), *rows):
        print("|", " | ".join(row), "|")


def print_by_class(title, columns, results):
    rows = [
        [label, *(compared(results[ours].classes[label], printed[n]) for _, ours, printed in columns)]
        for n, label in enumerate(CLASSES)
    ]
    average = [compared(results[ours].overall, sum(printed) / len(printed)) for _, ours, printed in columns]
    print_table(title, ["Class", *(name for name, _, _ in columns)], [*rows, ["**Average**", *average]])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--workers", type=int)
    arguments = parser.parse_args()
    folder = arguments.data / "corel1k"
    if missing := [label for label in CLASSES if not (folder / label).is_dir()]:
        parser.error(f"{folder} lacks the class folders {', '.join(missing)}")

    settings = [f"alpha={alpha}" for alpha in TABLE_1] + [ours for _, ours, _ in TABLE_2 + TABLE_3]
    profiles = {each: f"{PAPER_B},{each}" for each in settings}
    evaluation = evaluate(LabelledSet.load(folder), profiles.values(), k=RETURNED, workers=arguments.workers)
    results = {each: evaluation.results[profile] for each, profile in profiles.items()}

    print(f"Precision at {RETURNED}, in percent: ours / printed (difference).")
    weights = [
        [f"{alpha:.2f}", f"{1 - alpha:.2f}", compared(results[f"alpha={alpha}"].overall, printed)]
        for alpha, printed in TABLE_1.items()
    ]
    print_table("Table 1: the weights of the means and of the deviations", ["α", "β", "Average"], weights)
    print_by_class("Table 2: intensity models, on 34 maps", TABLE_2, results)
    print_by_class("Table 3: feature sets", TABLE_3, results)


if __name__ == "__main__":
    main()
