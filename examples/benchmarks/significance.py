"""The corrected Friedman test, the Nemenyi test and critical-difference diagrams, as Yao et al. (2019) use them.

    python examples/benchmarks/significance.py --plot diagrams.png     # on that paper's Tables 3 to 6
    python examples/benchmarks/significance.py scores.csv              # on your own

A CSV file has a header of method names, and a row for each dataset that starts with the dataset's name.
"""

import argparse
import csv
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np
from scipy import stats

METHODS = ["XML-CNN", "XML-CNN*", "HAN", "HAN*", "BERT", "BERT*"]
# As printed, for Reuters-21578, RCV1-v2, AG-multi and 20 Newsgroups.
PAPER = {
    "Micro-F1": [
        [0.8736, 0.8821, 0.8692, 0.8836, 0.8974, 0.9081],
        [0.7880, 0.7942, 0.7359, 0.7443, 0.7830, 0.8137],
        [0.8189, 0.8207, 0.7945, 0.8269, 0.8215, 0.8341],
        [0.7805, 0.8071, 0.8267, 0.8269, 0.8816, 0.8912],
    ],
    "Macro-F1": [
        [0.3700, 0.4152, 0.3788, 0.3977, 0.3816, 0.4921],
        [0.5148, 0.5475, 0.3565, 0.3712, 0.3655, 0.5672],
        [0.8236, 0.8383, 0.7569, 0.8320, 0.8083, 0.8192],
        [0.7530, 0.7839, 0.8379, 0.8320, 0.8658, 0.8755],
    ],
    "Hamming loss": [
        [0.0028, 0.0026, 0.0028, 0.0025, 0.0022, 0.0020],
        [0.0129, 0.0128, 0.0156, 0.0154, 0.0127, 0.0115],
        [0.0686, 0.0664, 0.0738, 0.0647, 0.0649, 0.0621],
        [0.0350, 0.0305, 0.0646, 0.0647, 0.0195, 0.0182],
    ],
    "Accuracy": [
        [0.8847, 0.8928, 0.8835, 0.8969, 0.9125, 0.9231],
        [0.7205, 0.7312, 0.6672, 0.6723, 0.7220, 0.7696],
        [0.7320, 0.7342, 0.6918, 0.7413, 0.7411, 0.7616],
        [0.7019, 0.7405, 0.7393, 0.7413, 0.8633, 0.8717],
    ],
    "F1": [
        [0.9055, 0.9130, 0.9014, 0.9168, 0.9296, 0.9403],
        [0.7959, 0.8052, 0.7480, 0.7540, 0.7930, 0.8310],
        [0.7956, 0.7975, 0.7993, 0.8022, 0.8083, 0.8256],
        [0.7586, 0.7873, 0.7993, 0.8022, 0.8791, 0.8903],
    ],
}


@dataclass(frozen=True)
class Comparison:
    ranks: dict[str, float]  # each method's mean rank, best (lowest) first
    statistic: float  # Iman and Davenport's F
    p_value: float
    critical_difference: float
    significant: bool

    @property
    def differences(self):
        """The (better, worse) pairs that Nemenyi's test tells apart; none unless Friedman's test rejects."""
        pairs = combinations(self.ranks, 2) if self.significant else ()
        return [(a, b) for a, b in pairs if self.ranks[b] - self.ranks[a] > self.critical_difference]

    @property
    def groups(self):
        """The longest runs of methods, in rank order, within which no two differ."""
        names, apart, groups = list(self.ranks), set(self.differences), []
        for i, first in enumerate(names):
            group = [name for name in names[i:] if (first, name) not in apart]
            if len(group) > 1 and not (groups and group[-1] == groups[-1][-1]):
                groups.append(group)
        return groups


def compare(scores, methods, *, lower_is_better=False, alpha=0.05):
    """Test `[datasets, methods]` scores. Ties share a rank, and Friedman's statistic is corrected for them."""
    scores = np.asarray(scores, dtype=float)
    if scores.ndim != 2 or len(scores) < 2 or not 3 <= scores.shape[1] == len(set(methods)):
        raise ValueError("The tests need three or more differently named methods, each on two or more datasets.")
    if not np.isfinite(scores).all():
        raise ValueError("Every method needs a score on every dataset.")
    n, k = scores.shape
    ranks = stats.rankdata(scores if lower_is_better else -scores, axis=1).mean(axis=0)
    chi_square = stats.friedmanchisquare(*scores.T).statistic if np.ptp(ranks) else 0.0
    # Where every dataset gives the same order, nothing is left to divide by.
    rest = n * (k - 1) - chi_square
    statistic = (n - 1) * chi_square / rest if rest > 1e-9 else np.inf
    p_value = stats.f.sf(statistic, k - 1, (k - 1) * (n - 1))
    difference = stats.studentized_range.ppf(1 - alpha, k, np.inf) * np.sqrt(k * (k + 1) / (12 * n))
    ordered = dict(sorted(zip(methods, ranks.tolist(), strict=True), key=lambda item: item[1]))
    return Comparison(ordered, statistic, p_value, difference, p_value < alpha)


def draw(axis, title, result):
    """Place the methods on a line of ranks, and join with a bar those that do not differ."""
    k, half = len(result.ranks), (len(result.ranks) + 1) // 2
    top = 0.3 * len(result.groups) + 0.4
    for i, (name, rank) in enumerate(result.ranks.items()):
        edge, row, side = (0.8, i, "right") if i < half else (k + 0.2, k - 1 - i, "left")
        axis.plot([rank, rank, edge], [0, top + row / 2, top + row / 2], color="grey", linewidth=1)
        axis.text(edge, top + row / 2, f" {name} ({rank:.2f}) ", ha=side, va="center", parse_math=False)
    for row, group in enumerate(result.groups, 1):
        ends = [result.ranks[group[0]] - 0.05, result.ranks[group[-1]] + 0.05]
        axis.plot(ends, [0.3 * row] * 2, color="black", linewidth=3)
    axis.plot([1, k], [0, 0], color="black", linewidth=1)
    for rank in range(1, k + 1):
        axis.plot([rank, rank], [0, -0.1], color="black", linewidth=1)
        axis.text(rank, -0.2, rank, ha="center")
    axis.plot([1, 1 + result.critical_difference], [-0.8] * 2, color="black", marker="|")
    axis.text(1, -1, f"{title}: CD = {result.critical_difference:.3f}", parse_math=False)
    axis.set(xlim=(1 - k / 3, k + k / 3), ylim=(top + half / 2, -1.4))
    axis.set_axis_off()


def plot(results, file):
    from matplotlib.figure import Figure

    columns = min(len(results), 2)
    rows = -(-len(results) // columns)
    figure = Figure(figsize=(6.5 * columns, 2.4 * rows), layout="constrained")
    for place, (title, result) in enumerate(results.items(), 1):
        draw(figure.add_subplot(rows, columns, place), title, result)
    figure.savefig(file, dpi=80)


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tables", nargs="*", type=Path, help="a CSV file for each metric (default: the paper's)")
    parser.add_argument("--lower-is-better", action="store_true", help="the files hold losses")
    parser.add_argument("--plot", type=Path, help="where to draw the metrics on which the methods differ")
    args = parser.parse_args(argv)
    results = {}
    for file in args.tables:
        try:
            header, *rows = (row[1:] for row in csv.reader(file.read_text(encoding="utf-8").splitlines()) if row)
            results[file.stem] = compare(rows, header, lower_is_better=args.lower_is_better)
        except (OSError, ValueError) as error:
            parser.error(f"{file}: {error}")
    results = results or {key: compare(PAPER[key], METHODS, lower_is_better="loss" in key) for key in PAPER}
    print("| Metric | F | p | Methods differ | CD | Told apart by Nemenyi |\n|---|---|---|---|---|---|")
    for title, result in results.items():
        pairs = ", ".join(f"`{better}` over `{worse}`" for better, worse in result.differences) or "none"
        verdict = f"{result.statistic:.2f} | {result.p_value:.4f} | {'yes' if result.significant else 'no'}"
        print(f"| {title} | {verdict} | {result.critical_difference:.3f} | {pairs} |")
    if args.plot:
        plot({title: result for title, result in results.items() if result.significant} or results, args.plot)


if __name__ == "__main__":
    main()
