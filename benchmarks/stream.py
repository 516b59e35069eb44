"""The PHEME stream beside River's online learners, on the same posts in the same blocks.

Settings were chosen on the first 2,000 posts, so only the later ones are scored.
"""

import time
from collections.abc import Iterator

import numpy as np
import pandas as pd
from river import compose, feature_extraction, linear_model, naive_bayes

from rumorsift import console
from rumorsift.cli.init import packaged_configs
from rumorsift.cli.stream import parse_stream
from rumorsift.reports.stream import FROZEN, SECOND_LEVEL, confusions, scores
from rumorsift.streaming.stream import Stream
from rumorsift_core.run.opening import reading_journal

TUNED_ON, BLOCK, RESAMPLES = 2000, 100, 2000


def ours(*more: str) -> tuple[Stream, dict[str, np.ndarray]]:
    """Run or resume the stream. Return it, and each model's ``[blocks, 2, 2]`` confusions on the scored posts."""
    stream, folder = parse_stream([f"--config={packaged_configs() / 'stream.yaml'}", *more])
    stream.run(folder, lambda _: None)
    with reading_journal(folder) as journal:
        return stream, confusions(journal.posts(TUNED_ON), journal.about, BLOCK)[0]


def theirs(model: compose.Pipeline, posts: pd.DataFrame) -> Iterator[np.ndarray]:
    """Yield a River pipeline's confusion on each scored block."""
    for start in range(0, len(posts), BLOCK):
        block = [(post.text, post.label == "rumour") for post in posts[start : start + BLOCK].itertuples()]
        if start >= TUNED_ON:
            answers = [2 * label + bool(model.predict_one(text)) for text, label in block]
            yield np.bincount(answers, minlength=4).reshape(2, 2)
        for text, label in block:
            model.learn_one(text, label)


def main() -> None:
    """Print a Markdown table, with 95% intervals from resampling the blocks."""
    console.prepare()
    started = time.perf_counter()
    stream, rows = ours()
    print(f"The replay took {time.perf_counter() - started:.0f} s, less whatever its folder already held.\n")
    rows[f"{SECOND_LEVEL}, a fifth of the labels"] = ours("--stream.budget=0.2")[1][SECOND_LEVEL]
    for name, model in (
        ("River, TF-IDF and logistic regression", feature_extraction.TFIDF() | linear_model.LogisticRegression()),
        ("River, TF-IDF and naive Bayes", feature_extraction.TFIDF() | naive_bayes.MultinomialNB()),
        ("River, word counts and naive Bayes", feature_extraction.BagOfWords() | naive_bayes.MultinomialNB()),
    ):
        rows[name] = np.stack(list(theirs(model, stream.posts)))

    draws = np.random.default_rng(0).integers(len(rows[FROZEN]), size=(RESAMPLES, len(rows[FROZEN])))
    resampled = {name: scores(blocks[draws].sum(axis=1))["macro_f1"] for name, blocks in rows.items()}
    print("| Model | Accuracy | Macro F1 | Macro F1 minus the second level's |\n| --- | ---: | ---: | ---: |")
    for name, blocks in rows.items():
        found, own = scores(blocks.sum(axis=0)), resampled[name]
        low, high = np.quantile(own, [0.025, 0.975])
        gap = "{:+.3f} to {:+.3f}".format(*np.quantile(own - resampled[SECOND_LEVEL], [0.025, 0.975]))
        macro_f1 = f"{found['macro_f1']:.3f} ({low:.3f} to {high:.3f})"
        print(f"| {name} | {found['accuracy']:.3f} | {macro_f1} | {'' if name == SECOND_LEVEL else gap} |")


if __name__ == "__main__":
    main()
