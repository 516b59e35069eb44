"""The PHEME stream beside River's online learners, on the same posts in the same blocks.

Settings were chosen on the first 2,000 posts, so only the later ones are scored.
"""

import argparse
import time

import numpy as np
import pandas as pd
from markdown_tables import print_header, print_row
from river import compose, feature_extraction, linear_model, naive_bayes
from studies import config_option

from rumorsift import console
from rumorsift.cli.stream import parse_stream
from rumorsift.reports.stream import FROZEN, SECOND_LEVEL, confusions, scores
from rumorsift.streaming.stream import Stream
from rumorsift_core.run.opening import reading_journal

TUNED_ON = 2000
BLOCK = 100
RESAMPLES = 2000
QUANTILES = [0.025, 0.975]


def replay(*settings: str) -> tuple[Stream, dict[str, np.ndarray]]:
    """Run or resume the stream. Return it, and each model's ``[blocks, 2, 2]`` confusions on the scored posts."""
    stream, folder = parse_stream([config_option("stream"), *settings])
    stream.run(folder, lambda _: None)
    with reading_journal(folder) as journal:
        by_model = confusions(journal.posts(TUNED_ON), journal.about, BLOCK)[0]
    return stream, by_model


def river_confusions(pipeline: compose.Pipeline, posts: pd.DataFrame) -> np.ndarray:
    """Return a River pipeline's ``[blocks, 2, 2]`` confusions on the scored posts, by label and then prediction."""
    blocks = []
    for start in range(0, len(posts), BLOCK):
        examples = [(post.text, post.label == "rumour") for post in posts[start : start + BLOCK].itertuples()]
        if start >= TUNED_ON:
            confusion = np.zeros((2, 2), dtype=int)
            for text, is_rumour in examples:
                is_flagged = bool(pipeline.predict_one(text))
                confusion[int(is_rumour), int(is_flagged)] += 1
            blocks.append(confusion)
        for text, is_rumour in examples:
            pipeline.learn_one(text, is_rumour)
    return np.stack(blocks)


def report(by_model: dict[str, np.ndarray]) -> None:
    """Print each model's scores, with 95% intervals from resampling the blocks."""
    block_count = len(by_model[FROZEN])
    draws = np.random.default_rng(0).integers(block_count, size=(RESAMPLES, block_count))
    resampled = {name: scores(blocks[draws].sum(axis=1))["macro_f1"] for name, blocks in by_model.items()}
    print_header(["Model", "Accuracy", "Macro F1", "Macro F1 minus the second level's"])
    for name, blocks in by_model.items():
        figures = scores(blocks.sum(axis=0))
        low, high = np.quantile(resampled[name], QUANTILES)
        macro_f1 = f"{figures['macro_f1']:.3f} ({low:.3f} to {high:.3f})"
        gap = ""
        if name != SECOND_LEVEL:
            low, high = np.quantile(resampled[name] - resampled[SECOND_LEVEL], QUANTILES)
            gap = f"{low:+.3f} to {high:+.3f}"
        print_row([name, f"{figures['accuracy']:.3f}", macro_f1, gap])


def main() -> None:
    """Print a Markdown table."""
    argparse.ArgumentParser(description=__doc__).parse_args()
    console.prepare()
    started = time.perf_counter()
    stream, by_model = replay()
    print(f"The replay took {time.perf_counter() - started:.0f} s, less whatever its folder already held.\n")
    _, with_fewer_labels = replay("--stream.budget=0.2")
    by_model[f"{SECOND_LEVEL}, a fifth of the labels"] = with_fewer_labels[SECOND_LEVEL]

    pipelines = {
        "River, TF-IDF and logistic regression": feature_extraction.TFIDF() | linear_model.LogisticRegression(),
        "River, TF-IDF and naive Bayes": feature_extraction.TFIDF() | naive_bayes.MultinomialNB(),
        "River, word counts and naive Bayes": feature_extraction.BagOfWords() | naive_bayes.MultinomialNB(),
    }
    for name, pipeline in pipelines.items():
        by_model[name] = river_confusions(pipeline, stream.posts)
    report(by_model)


if __name__ == "__main__":
    main()
