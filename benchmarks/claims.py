"""Matching posts with known fact-checks: the ranking beside BM25, and how often a wrong claim is shown.

    python benchmarks/claims.py [english] [multilingual] [wording] [--tune] [--every 8]

It needs ``checkthat2020/`` (``claims.csv`` and ``pairs.csv``), ``pheme/pheme.csv``, ``stories/pheme.csv`` and
``fakenewsnet/gossipcop.csv.gz`` in the data folder. With ``--tune`` it reads only CheckThat!'s train and dev splits,
Germanwings and Ferguson, and the dev half of ``model_written_claims.tsv``, and prints each ``Rule``. Otherwise the
product's rules are scored on the rest.
"""

import argparse
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import bm25s
import numpy as np
import pandas as pd
import Stemmer
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from rumorsift import console
from rumorsift.stories.claims import read_claims
from rumorsift.stories.evidence import LEAD_WEIGHT, ClaimIndex, Crowds, Evidence, Rule
from rumorsift.stories.matching import ClaimMatcher
from rumorsift.stories.passages import Passages, plain, words
from rumorsift_core.language import MULTILINGUAL_ENCODER, SMALL_ENGLISH_ENCODER
from rumorsift_core.run.claims import Claim
from rumorsift_core.storage import data_folder

ENCODERS = {"english": SMALL_ENGLISH_ENCODER, "multilingual": MULTILINGUAL_ENCODER, "wording": None}
TUNING_EVENTS = ["ferguson", "germanwings-crash"]
CHECKTHAT, SNOPES, TRANSLATED = "CheckThat!", "PHEME against Snopes", "Another language"
CHECKS = AMONG_SNOPES, ON_ARTICLES = "Same event, titles among Snopes' claims", "Articles against Snopes"
"""Settings that have no part in tuning."""
PHEME_NAMES = re.compile(r"Ferguson|(Michael|Mike) Brown|Darren Wilson|Germanwings|Lubitz|Hebdo|Paris|Ottawa|Sydney")
FEW = "The same, with ten posts at a time"
LISTS, ARTICLES, FEW_POSTS = 10, 150, 10
# Hardly any of PHEME's posts repeat a claim of Snopes, so there the false matches are all that a desk would see.
MOST_FALSE, MOST_FALSE_ON_SNOPES = 0.03, 0.005
# With the claims that have no crowd as well: on CheckThat!, and in the settings that choose what a crowd is.
MOST_FALSE_APART, MOST_FALSE_BY_CROWD = 0.08, {FEW: 0.1, SNOPES: 0.0075}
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


def trial(
    setting: str, index: ClaimIndex, keys: np.ndarray, posts: Passages, wanted: np.ndarray, take_out: bool = False
) -> Trial:
    """Compare posts with claims. A claim is right where its key is the one that the post wants."""
    scores, crowds = index.scores(posts), Crowds(len(keys))
    crowds.add(scores)
    if take_out:
        scores[wanted[:, None] == keys] = -1
    evidence, has_claim = index.evidence(posts, scores), np.isin(wanted, keys) & (not take_out)
    return Trial(
        setting, posts, index.claims, evidence, crowds.scores[evidence.claim], keys[evidence.claim] == wanted, has_claim
    )


def checkthat_trials(matcher: ClaimMatcher, pairs: pd.DataFrame, random: np.random.Generator) -> Iterator[Trial]:
    """Yield the whole list, the same without each tweet's claim, and short lists of the tweets' claims."""
    wording = {claim.id: " ".join(words(plain(claim.text))) for claim in matcher.claims}
    codes = pd.Series(pd.factorize(pd.Series(wording))[0], wording)  # a claim's copies are the same claim
    keys, wanted = codes[[claim.id for claim in matcher.distinct]].to_numpy(), codes[pairs["vclaim_id"]].to_numpy()
    posts = Passages.of(pairs["text"].tolist(), matcher.encoding)
    yield from (trial(CHECKTHAT, matcher.index, keys, posts, wanted, take_out) for take_out in (False, True))
    for size in (5, 20) * LISTS:
        rows = random.choice(np.flatnonzero(np.isin(keys, wanted)), size, replace=False)
        yield trial(
            f"{CHECKTHAT}, {size} claims", ClaimIndex(matcher.index.claims.take(rows)), keys[rows], posts, wanted
        )


def event_trials(matcher: ClaimMatcher, event: pd.DataFrame, random: np.random.Generator) -> Iterator[Trial]:
    """Yield an event's posts beside Snopes' claims, a post of some of its stories, and half its stories' titles."""
    posts, (wanted, titles) = Passages.of(event["text"].tolist(), matcher.encoding), pd.factorize(event["story"])
    yield trial(SNOPES, matcher.index, unwanted := np.full(len(matcher.distinct), -2), posts, wanted)
    titled = Passages.of(titles.tolist(), matcher.encoding)
    for size in (5, 15) * (LISTS // 2):
        keys = random.permutation(len(titles))
        rows = np.array([random.choice(np.flatnonzero(wanted == key)) for key in keys[:size]])
        rest = np.setdiff1d(np.arange(len(event)), rows)
        index = ClaimIndex(posts.take(rows))
        yield trial(f"Same event, {size} posts as claims", index, keys[:size], posts.take(rest), wanted[rest])
        half = keys[: len(keys) // 2]
        yield trial("Same event, stories' titles as claims", ClaimIndex(titled.take(half)), half, posts, wanted)
    parts = zip(titled.take(half), matcher.index.claims, strict=True)
    both = Passages(*(sparse.vstack(pair) if sparse.issparse(pair[0]) else np.concatenate(pair) for pair in parts))
    yield trial(AMONG_SNOPES, index := ClaimIndex(both), keys := np.append(half, unwanted), posts, wanted)
    for rows in np.array_split(random.permutation(len(event)), len(event) // FEW_POSTS):
        yield trial(FEW, index, keys, posts.take(rows), wanted[rows])


def article_trial(matcher: ClaimMatcher) -> Trial:
    """Return news articles about celebrities beside Snopes' claims, which often name the same people."""
    articles = pd.read_csv(data_folder() / "fakenewsnet/gossipcop.csv.gz").query("label == 'real'")["text"]
    posts = Passages.of(articles.sample(frac=1, random_state=0).tolist()[::2][:ARTICLES], matcher.encoding)
    return trial(ON_ARTICLES, matcher.index, np.full(len(matcher.distinct), -2), posts, np.full(ARTICLES, -1))


def translated_trial(matcher: ClaimMatcher, split: str) -> Trial:
    """Return English claims beside posts in other languages, of which half say something else of the same subject."""
    rows = pd.read_csv(Path(__file__).with_name("model_written_claims.tsv"), sep="\t").query("split == @split")
    index, keys = ClaimIndex(Passages.of(rows["claim"].tolist(), matcher.encoding)), np.arange(len(rows))
    posts = Passages.of([*rows["repeats"], *rows["other"]], matcher.encoding)
    return trial(TRANSLATED, index, keys, posts, np.append(keys, np.full(len(rows), -1)))


def joined(trials: list[Trial]) -> pd.DataFrame:
    """Return a row for each post of each trial."""
    return pd.concat(
        pd.DataFrame(own.evidence._asdict()).assign(setting=own.setting, is_right=own.is_right, has_claim=own.has_claim)
        for own in trials
    ).reset_index(drop=True)


def tune(trials: list[Trial], rule: Rule) -> Rule:
    """Fit the weights, and take the lowest thresholds that keep the false matches within bounds in every setting."""
    bounded = [own for own in trials if own.setting in MOST_FALSE_BY_CROWD]
    trials = [own for own in trials if own.setting not in (*CHECKS, FEW)]
    rows, signs = joined(trials), np.concatenate([own.evidence.signs for own in trials])
    settings, is_near = rows["setting"], rows["score"].ge(rule.floor)
    fitted = is_near & settings.ne(TRANSLATED)
    shares = settings.map(EMPHASIS).fillna(1) / settings.map(settings.value_counts())
    model = LogisticRegression(C=1e5, max_iter=1000, tol=1e-7)
    weights = model.fit(signs[fitted], rows["is_right"][fitted], shares[fitted]).coef_[0].astype(float).round(1)
    unmatched = rows.assign(total=np.where(is_near, signs @ weights, 0))[~rows["has_claim"]].groupby("setting")

    def bar(column: str, part: float = 1) -> float:
        bounds = {name: MOST_FALSE_ON_SNOPES if name == SNOPES else MOST_FALSE for name in unmatched.groups}
        return float(max(own[column].quantile(1 - part * bounds[name]) for name, own in unmatched))

    # A translation has about the vector of its original, so every setting shows what meaning alone would let in.
    translated = round(bar("meaning"), 2) if np.isfinite(rule.translated) else np.inf
    thresholds = round(bar("total"), 1), rule.floor, round(bar("score", 1 / 3), 2)
    alone = rows[settings.eq(CHECKTHAT) & ~rows["has_claim"]]
    standing = (alone["score"] + LEAD_WEIGHT * alone["lead"]).where(is_near, 0)
    apart = round(float(standing.quantile(1 - MOST_FALSE_APART)), 2)
    rules = (Rule(tuple(weights.tolist()), *thresholds, apart, crowd / 100, translated) for crowd in range(40, -1, -1))
    every = joined(bounded)

    def is_safe(own: Rule) -> bool:
        false = every.assign(shown=shown_by(own, bounded))[~every["has_claim"]].groupby("setting")["shown"].mean()
        return all(false[setting] <= bound for setting, bound in MOST_FALSE_BY_CROWD.items())

    return next(filter(is_safe, rules))


def shown_by(rule: Rule, trials: list[Trial]) -> np.ndarray:
    """Return whether each post of each trial is shown its nearest claim."""
    sure = [rule.accepts(own.evidence, own.posts, own.claims) for own in trials]
    apart = [rule.stands_out(own.evidence) & (own.crowd < rule.crowd) for own in trials]
    return np.concatenate(sure) | np.concatenate(apart)


def score_alone(matcher: ClaimMatcher, pairs: pd.DataFrame) -> Rule:
    """Return the rule that CheckThat! alone would choose: the score at which a tenth of its matches are false."""
    _, taken_out = islice(checkthat_trials(matcher, pairs[pairs["split"].ne("test")], np.random.default_rng()), 2)
    return Rule((0, 0, 0, 0), np.inf, 0, round(float(np.quantile(taken_out.evidence.score, 0.9)), 3))


def report_matches(trials: list[Trial], rule: Rule) -> None:
    """Print how often the right claim is shown, how often one is shown where none is right, and the precision."""
    shown = shown_by(rule, trials)
    print(f"{rule}\n| Setting | Right claim shown | False matches | Right of those shown |\n| --- |" + " ---: |" * 3)
    for setting, own in joined(trials).assign(shown=shown).groupby("setting", sort=False):
        found, false = (own["shown"] & own["is_right"])[own["has_claim"]], own["shown"][~own["has_claim"]]
        print(f"| {setting} | {found.mean():.3f} | {false.mean():.3f} | {own['is_right'][own['shown']].mean():.2f} |")


def bm25_ranks(claims: list[Claim], texts: list[str]) -> list[list[Claim]]:
    """Return the five best claims for each text by ``bm25s``, on stemmed words of the same cleaned texts."""
    options = {"stopwords": "en", "stemmer": Stemmer.Stemmer("english"), "show_progress": False}
    peer = bm25s.BM25()
    peer.index(bm25s.tokenize([plain(f"{own.text} {own.title}") for own in claims], **options), show_progress=False)
    rows, _ = peer.retrieve(bm25s.tokenize(list(map(plain, texts)), **options), k=5, show_progress=False)
    return [[claims[at] for at in row] for row in rows]


def report_ranks(name: str, ranks: list[list[Claim]], pairs: pd.DataFrame) -> None:
    """Print each split's MAP@5, with the half-width of a 95% interval over its tweets."""
    gold = pairs.groupby(["split", "id"])["vclaim_id"].agg(set)
    scores = {}
    for tweet, own in zip(zip(pairs["split"], pairs["id"], strict=True), ranks, strict=True):
        hits = np.array([claim.id in gold[tweet] for claim in own])
        scores[tweet] = (hits * hits.cumsum() / np.arange(1, 6)).sum() / len(gold[tweet])
    splits = pd.Series(scores).groupby(level=0, sort=False)
    print(f"MAP@5, {name}:", ", ".join(f"{split} {own.mean():.3f} ± {1.96 * own.sem():.3f}" for split, own in splits))


def main() -> None:
    """Print the figures for each way of comparing."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("modes", nargs="*", help=f"any of {', '.join(ENCODERS)}; by default, all")
    parser.add_argument("--tune", action="store_true")
    parser.add_argument("--every", type=int, default=1, help="keep one in this many of the claims on other subjects")
    options, folder = parser.parse_args(), data_folder()
    console.prepare()
    pairs = pd.read_csv(folder / "checkthat2020/pairs.csv", dtype=str)
    claims, repeated = read_claims(folder / "checkthat2020/claims.csv"), set(pairs["vclaim_id"])
    near = repeated | {own.id for own in claims if PHEME_NAMES.search(own.text)}
    claims = [own for number, own in enumerate(claims) if own.id in near or not number % options.every]
    pheme, stories = (pd.read_csv(folder / f"{name}/pheme.csv", dtype=str) for name in ("pheme", "stories"))
    pheme = pheme.merge(stories, how="left", on="id")[pheme["event"].isin(TUNING_EVENTS) == options.tune]
    for mode in options.modes or ENCODERS:
        matcher, random = ClaimMatcher(claims, ENCODERS[mode]), np.random.default_rng(100 * options.tune)
        trials = list(checkthat_trials(matcher, pairs[pairs["split"].ne("test") == options.tune], random))
        trials += [own for _, event in pheme.groupby("event") for own in event_trials(matcher, event, random)]
        trials += [translated_trial(matcher, "dev" if options.tune else "test")]
        trials += [] if options.tune else [article_trial(matcher)]
        rule = tune(trials, matcher.rule) if options.tune else matcher.rule
        print(f"\n{mode}, {len(claims):,} claims")
        report_matches(trials, rule)
        if not options.tune:
            report_matches(trials, score_alone(matcher, pairs))
            report_ranks(mode, matcher.rank(pairs["text"].tolist(), 5), pairs)
    if not options.tune:
        report_ranks("BM25", bm25_ranks(matcher.distinct, pairs["text"].tolist()), pairs)
        report_ranks("BM25, with the claims' copies", bm25_ranks(claims, pairs["text"].tolist()), pairs)


if __name__ == "__main__":
    main()
