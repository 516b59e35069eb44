"""Matching posts with known fact-checks: the ranking beside BM25, and how often a wrong claim is shown.

    python benchmarks/claims.py [english] [minilm] [multilingual] [granite] [wording] [--tune] [--every 8]

It needs ``checkthat2020/`` (``claims.csv`` and ``pairs.csv``), ``pheme/pheme.csv``, ``stories/pheme.csv`` and
``fakenewsnet/gossipcop.csv.gz`` in the data folder. With ``--tune`` it reads only CheckThat!'s train and dev splits,
Germanwings and Ferguson, and the dev half of ``model_written_claims.tsv``, and prints each ``Rule``. Otherwise the
product's rules are scored on the rest.
"""

import argparse
import re
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from markdown_tables import print_header, print_row
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from studies import TUNING_EVENTS

from datamodules.features.arithmetic import fastest_arithmetic
from rumorsift import console
from rumorsift.stories.fact_checks.evidence import LEAD_WEIGHT, ClaimIndex, Crowds, Evidence, Rule
from rumorsift.stories.fact_checks.matching import FactCheckMatcher
from rumorsift.stories.fact_checks.reading import read_fact_checks
from rumorsift.stories.passages import Passages, words
from rumorsift_core.language import (
    MULTILINGUAL_ENCODER,
    QUICK_ENGLISH_ENCODER,
    QUICK_MULTILINGUAL_ENCODER,
    SMALL_ENGLISH_ENCODER,
)
from rumorsift_core.run.fact_checks import FactCheck
from rumorsift_core.storage import data_folder
from rumorsift_core.text_forms import plain

ENCODERS = {
    "english": QUICK_ENGLISH_ENCODER,
    "minilm": SMALL_ENGLISH_ENCODER,
    "multilingual": MULTILINGUAL_ENCODER,
    "granite": QUICK_MULTILINGUAL_ENCODER,
    "wording": None,
}
CHECKTHAT = "CheckThat!"
SNOPES = "PHEME against Snopes"
TRANSLATED = "Another language"
AMONG_SNOPES = "Same event, titles among Snopes' claims"
ON_ARTICLES = "Articles against Snopes"
FEW = "The same, with ten posts at a time"
UNFITTED = (AMONG_SNOPES, ON_ARTICLES, FEW)
"""Settings that have no part in the weights and the thresholds."""
PHEME_NAMES = re.compile(r"Ferguson|(Michael|Mike) Brown|Darren Wilson|Germanwings|Lubitz|Hebdo|Paris|Ottawa|Sydney")
LISTS = 10
ARTICLES = 150
FEW_POSTS = 10
# The key of a post that has no claim, and that of a claim that no post repeats. They differ so that they never match.
NO_CLAIM = -1
UNWANTED = -2
# Hardly any of PHEME's posts repeat a claim of Snopes, so there the false matches are all that a desk would see.
MOST_FALSE = 0.03
MOST_FALSE_ON_SNOPES = 0.005
# With the claims that have no crowd as well: on CheckThat!, and in the settings that choose what a crowd is.
MOST_FALSE_APART = 0.08
MOST_FALSE_BY_CROWD = {FEW: 0.1, SNOPES: 0.0075}
EMPHASIS = {CHECKTHAT: 3, SNOPES: 10}


class Trial(NamedTuple):
    """N posts beside one list of claims: whether each one's nearest claim is right, and whether any would be."""

    setting: str
    posts: Passages
    claims: Passages
    evidence: Evidence
    crowd: np.ndarray
    is_right: np.ndarray
    has_claim: np.ndarray


def run_trial(
    setting: str, index: ClaimIndex, keys: np.ndarray, posts: Passages, wanted: np.ndarray, take_out: bool = False
) -> Trial:
    """Compare posts with claims. A claim is right where its key is the one that the post wants.

    With ``take_out``, each post is kept from its right claims.
    """
    scores = index.scores(posts)
    crowds = Crowds(len(keys))
    crowds.add(scores)
    has_claim = np.isin(wanted, keys)
    if take_out:
        scores[wanted[:, None] == keys] = -1
        has_claim[:] = False
    evidence = index.evidence(posts, scores)
    is_right = keys[evidence.claim] == wanted
    return Trial(setting, posts, index.claims, evidence, crowds.scores[evidence.claim], is_right, has_claim)


def checkthat_trials(matcher: FactCheckMatcher, pairs: pd.DataFrame, random: np.random.Generator) -> Iterator[Trial]:
    """Yield the whole list, the same without each tweet's claim, and short lists of the tweets' claims."""
    # A claim's copies are the same claim, so they share a key.
    wordings = pd.Series({claim.id: " ".join(words(plain(claim.text))) for claim in matcher.claims})
    codes, _ = pd.factorize(wordings)
    key_of = pd.Series(codes, wordings.index)
    keys = key_of[[claim.id for claim in matcher.distinct]].to_numpy()
    wanted = key_of[pairs["vclaim_id"]].to_numpy()
    posts = matcher.passages(pairs["text"].tolist())
    yield run_trial(CHECKTHAT, matcher.index, keys, posts, wanted)
    yield run_trial(CHECKTHAT, matcher.index, keys, posts, wanted, take_out=True)

    repeated_rows = np.flatnonzero(np.isin(keys, wanted))
    for size in (5, 20) * LISTS:
        rows = random.choice(repeated_rows, size, replace=False)
        index = matcher.index_of(matcher.index.claims.take(rows))
        yield run_trial(f"{CHECKTHAT}, {size} claims", index, keys[rows], posts, wanted)


def concatenate(first: Passages, second: Passages) -> Passages:
    """Return two lists of passages as one."""
    fields = []
    for pair in zip(first, second, strict=True):
        if sparse.issparse(pair[0]):
            fields.append(sparse.vstack(pair))
        else:
            fields.append(np.concatenate(pair))
    return Passages(*fields)


def event_trials(matcher: FactCheckMatcher, event: pd.DataFrame, random: np.random.Generator) -> Iterator[Trial]:
    """Yield an event's posts beside Snopes' claims, a post of some of its stories, and half its stories' titles."""
    posts = matcher.passages(event["text"].tolist())
    wanted, story_titles = pd.factorize(event["story"])
    snopes_keys = np.full(len(matcher.distinct), UNWANTED)
    yield run_trial(SNOPES, matcher.index, snopes_keys, posts, wanted)

    titles = matcher.passages(story_titles.tolist())
    for size in (5, 15) * (LISTS // 2):
        stories = random.permutation(len(story_titles))
        keys = stories[:size]
        claim_rows = np.array([random.choice(np.flatnonzero(wanted == key)) for key in keys])
        post_rows = np.setdiff1d(np.arange(len(event)), claim_rows)
        index = matcher.index_of(posts.take(claim_rows))
        yield run_trial(f"Same event, {size} posts as claims", index, keys, posts.take(post_rows), wanted[post_rows])

        half = stories[: len(stories) // 2]
        index = matcher.index_of(titles.take(half))
        yield run_trial("Same event, stories' titles as claims", index, half, posts, wanted)

    index = matcher.index_of(concatenate(titles.take(half), matcher.index.claims))
    keys = np.append(half, snopes_keys)
    yield run_trial(AMONG_SNOPES, index, keys, posts, wanted)
    for rows in np.array_split(random.permutation(len(event)), len(event) // FEW_POSTS):
        yield run_trial(FEW, index, keys, posts.take(rows), wanted[rows])


def article_trial(matcher: FactCheckMatcher) -> Trial:
    """Return news articles about celebrities beside Snopes' claims, which often name the same people."""
    articles = pd.read_csv(data_folder() / "fakenewsnet/gossipcop.csv.gz").query("label == 'real'")
    texts = articles["text"].sample(frac=1, random_state=0).tolist()
    posts = matcher.passages(texts[::2][:ARTICLES])
    keys = np.full(len(matcher.distinct), UNWANTED)
    return run_trial(ON_ARTICLES, matcher.index, keys, posts, np.full(ARTICLES, NO_CLAIM))


def translated_trial(matcher: FactCheckMatcher, split: str) -> Trial:
    """Return English claims beside posts in other languages, of which half say something else of the same subject."""
    table = pd.read_csv(Path(__file__).with_name("model_written_claims.tsv"), sep="\t")
    rows = table[table["split"].eq(split)]
    index = matcher.index_of(matcher.passages(rows["claim"].tolist()))
    keys = np.arange(len(rows))
    posts = matcher.passages([*rows["repeats"], *rows["other"]])
    wanted = np.append(keys, np.full(len(rows), NO_CLAIM))
    return run_trial(TRANSLATED, index, keys, posts, wanted)


def all_trials(matcher: FactCheckMatcher, pairs: pd.DataFrame, pheme: pd.DataFrame, is_tuning: bool) -> list[Trial]:
    """Return the trials to tune on, or those to score on."""
    if is_tuning:
        random = np.random.default_rng(100)
        pairs = pairs[pairs["split"].ne("test")]
        pheme = pheme[pheme["event"].isin(TUNING_EVENTS)]
    else:
        random = np.random.default_rng(0)
        pairs = pairs[pairs["split"].eq("test")]
        pheme = pheme[~pheme["event"].isin(TUNING_EVENTS)]
    trials = list(checkthat_trials(matcher, pairs, random))
    for _, event in pheme.groupby("event"):
        trials += event_trials(matcher, event, random)
    if is_tuning:
        return [*trials, translated_trial(matcher, "dev")]
    return [*trials, translated_trial(matcher, "test"), article_trial(matcher)]


def as_rows(trials: list[Trial]) -> pd.DataFrame:
    """Return a row for each post of each trial."""
    tables = []
    for trial in trials:
        table = pd.DataFrame(trial.evidence._asdict())
        tables.append(table.assign(setting=trial.setting, is_right=trial.is_right, has_claim=trial.has_claim))
    return pd.concat(tables, ignore_index=True)


def shown_by(rule: Rule, trials: list[Trial]) -> np.ndarray:
    """Return whether each post of each trial is shown its nearest claim."""
    shown = []
    for trial in trials:
        is_sure = rule.accepts(trial.evidence, trial.posts, trial.claims)
        is_apart = rule.stands_out(trial.evidence) & (trial.crowd < rule.crowd)
        shown.append(is_sure | is_apart)
    return np.concatenate(shown)


def fit_weights(rows: pd.DataFrame, signs: np.ndarray, floor: float) -> np.ndarray:
    """Return the weights of the ``[N, 4]`` signs. A setting counts by its emphasis, however many posts it has."""
    settings = rows["setting"]
    is_fitted = rows["score"].ge(floor) & settings.ne(TRANSLATED)
    post_weights = settings.map(EMPHASIS).fillna(1) / settings.map(settings.value_counts())
    model = LogisticRegression(C=1e5, max_iter=1000, tol=1e-7)
    model.fit(signs[is_fitted], rows["is_right"][is_fitted], post_weights[is_fitted])
    return model.coef_[0].astype(float).round(1)


def lowest_threshold(unmatched: pd.DataFrame, column: str, part: float = 1) -> float:
    """Return the value that keeps each setting's posts that have no claim within this part of its bound."""
    thresholds = []
    for setting, rows in unmatched.groupby("setting"):
        bound = MOST_FALSE_ON_SNOPES if setting == SNOPES else MOST_FALSE
        thresholds.append(rows[column].quantile(1 - part * bound))
    return float(max(thresholds))


def apart_threshold(unmatched: pd.DataFrame, floor: float) -> float:
    """Return how far a claim must stand out, to keep CheckThat!'s false matches within their bound."""
    rows = unmatched[unmatched["setting"].eq(CHECKTHAT)]
    standing = rows["score"] + LEAD_WEIGHT * rows["lead"]
    standing = standing.where(rows["score"].ge(floor), 0)
    return float(standing.quantile(1 - MOST_FALSE_APART))


def is_safe(rule: Rule, trials: list[Trial]) -> bool:
    """Return whether a rule keeps within the bounds of the settings that choose what a crowd is."""
    trials = [trial for trial in trials if trial.setting in MOST_FALSE_BY_CROWD]
    rows = as_rows(trials).assign(shown=shown_by(rule, trials))
    false_shares = rows[~rows["has_claim"]].groupby("setting")["shown"].mean()
    return all(false_shares[setting] <= bound for setting, bound in MOST_FALSE_BY_CROWD.items())


def tune(trials: list[Trial], rule: Rule) -> Rule:
    """Fit the weights, and take the lowest thresholds that keep the false matches within bounds in every setting."""
    fitted_trials = [trial for trial in trials if trial.setting not in UNFITTED]
    rows = as_rows(fitted_trials)
    signs = np.concatenate([trial.evidence.signs for trial in fitted_trials])
    weights = fit_weights(rows, signs, rule.floor)
    rows["total"] = np.where(rows["score"].ge(rule.floor), signs @ weights, 0)
    unmatched = rows[~rows["has_claim"]]

    total = round(lowest_threshold(unmatched, "total"), 1)
    score = round(lowest_threshold(unmatched, "score", part=1 / 3), 2)
    apart = round(apart_threshold(unmatched, rule.floor), 2)
    translated = np.inf
    if np.isfinite(rule.translated):
        # A translation has about the vector of its original, so every setting shows what meaning alone would let in.
        translated = round(lowest_threshold(unmatched, "meaning"), 2)

    for crowd in range(40, -1, -1):
        tuned = Rule(tuple(weights.tolist()), total, rule.floor, score, apart, crowd / 100, translated)
        if is_safe(tuned, trials):
            return tuned
    raise SystemExit("No rule keeps the false matches within their bounds.")


def score_alone(matcher: FactCheckMatcher, pairs: pd.DataFrame) -> Rule:
    """Return the rule that CheckThat! alone would choose: the score at which a tenth of its matches are false."""
    trials = checkthat_trials(matcher, pairs[pairs["split"].ne("test")], np.random.default_rng())
    _, taken_out = islice(trials, 2)
    score = float(np.quantile(taken_out.evidence.score, 0.9))
    return Rule((0, 0, 0, 0), np.inf, 0, round(score, 3))


def report_matches(trials: list[Trial], rule: Rule) -> None:
    """Print how often the right claim is shown, how often one is shown where none is right, and the precision."""
    table = as_rows(trials).assign(shown=shown_by(rule, trials))
    print(rule)
    print_header(["Setting", "Right claim shown", "False matches", "Right of those shown"])
    for setting, rows in table.groupby("setting", sort=False):
        with_claim = rows[rows["has_claim"]]
        recall = (with_claim["shown"] & with_claim["is_right"]).mean()
        false_share = rows["shown"][~rows["has_claim"]].mean()
        precision = rows["is_right"][rows["shown"]].mean()
        print_row([setting, f"{recall:.3f}", f"{false_share:.3f}", f"{precision:.2f}"])


def bm25_ranks(claims: list[FactCheck], texts: list[str]) -> list[list[FactCheck]]:
    """Return the five best claims for each text by ``bm25s``, on stemmed words of the same cleaned texts."""
    import bm25s  # the peer is an extra
    import Stemmer

    tokenize = partial(bm25s.tokenize, stopwords="en", stemmer=Stemmer.Stemmer("english"), show_progress=False)
    claim_tokens = tokenize([plain(f"{claim.text} {claim.title}") for claim in claims])
    text_tokens = tokenize([plain(text) for text in texts])
    peer = bm25s.BM25()
    peer.index(claim_tokens, show_progress=False)
    best_positions, _ = peer.retrieve(text_tokens, k=5, show_progress=False)
    ranks = []
    for positions in best_positions:
        ranks.append([claims[position] for position in positions])
    return ranks


def ranked(matcher: FactCheckMatcher, texts: list[str], count: int) -> list[list[FactCheck]]:
    """Return each text's nearest claims, the nearest first, however far they are."""
    rankings = []
    for _, scores in matcher.compare(texts):
        for positions in torch.from_numpy(scores).topk(count).indices.tolist():
            rankings.append([matcher.distinct[position] for position in positions])
    return rankings


def report_ranks(name: str, ranks: list[list[FactCheck]], pairs: pd.DataFrame) -> None:
    """Print each split's MAP@5, with the half-width of a 95% interval over its tweets."""
    right_ids = pairs.groupby(["split", "id"])["vclaim_id"].agg(set)
    average_precisions = {}
    for split, id_, claims in zip(pairs["split"], pairs["id"], ranks, strict=True):
        hits = np.array([claim.id in right_ids[split, id_] for claim in claims])
        precisions = hits.cumsum() / np.arange(1, 6)
        average_precisions[split, id_] = (hits * precisions).sum() / len(right_ids[split, id_])
    figures = []
    for split, values in pd.Series(average_precisions).groupby(level=0, sort=False):
        figures.append(f"{split} {values.mean():.3f} ± {1.96 * values.sem():.3f}")
    print(f"MAP@5, {name}:", ", ".join(figures))


def thin_out(claims: list[FactCheck], repeated_ids: set[str], every: int) -> list[FactCheck]:
    """Return the claims on the posts' subjects, and one in ``every`` of the others."""
    kept = []
    for number, claim in enumerate(claims):
        is_on_subject = claim.id in repeated_ids or PHEME_NAMES.search(claim.text)
        if is_on_subject or number % every == 0:
            kept.append(claim)
    return kept


def main() -> None:
    """Print the figures for each way of comparing."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("modes", nargs="*", help=f"any of {', '.join(ENCODERS)}; by default, all")
    parser.add_argument("--tune", action="store_true")
    parser.add_argument("--every", type=int, default=1, help="keep one in this many of the claims on other subjects")
    options = parser.parse_args()
    console.prepare()

    folder = data_folder()
    pairs = pd.read_csv(folder / "checkthat2020/pairs.csv", dtype=str)
    texts = pairs["text"].tolist()
    claims = thin_out(read_fact_checks(folder / "checkthat2020/claims.csv"), set(pairs["vclaim_id"]), options.every)
    stories = pd.read_csv(folder / "stories/pheme.csv", dtype=str)
    pheme = pd.read_csv(folder / "pheme/pheme.csv", dtype=str).merge(stories, how="left", on="id")

    arithmetic = fastest_arithmetic(torch.device("cpu"), with_eight_bits=True)
    for mode in options.modes or ENCODERS:
        matcher = FactCheckMatcher(claims, ENCODERS[mode], arithmetic=arithmetic)
        trials = all_trials(matcher, pairs, pheme, options.tune)
        print(f"\n{mode}, {len(claims):,} claims")
        if options.tune:
            report_matches(trials, tune(trials, matcher.rule))
        else:
            report_matches(trials, matcher.rule)
            report_matches(trials, score_alone(matcher, pairs))
            report_ranks(mode, ranked(matcher, texts, 5), pairs)
    if not options.tune:
        report_ranks("BM25", bm25_ranks(matcher.distinct, texts), pairs)
        report_ranks("BM25, with the claims' copies", bm25_ranks(claims, texts), pairs)


if __name__ == "__main__":
    main()
