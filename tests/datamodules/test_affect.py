import pytest

from datamodules.features.affect import EMOTIONS, WIDTHS, Affect
from rumorsift_core.errors import InputError
from rumorsift_core.shingles import Shingles

pytestmark = pytest.mark.quick


def score(text, *families, segments=1):
    return Affect(families, segments)([text], None).columns["affect"][0]


def test_there_are_22_features_and_a_text_without_words_has_none():
    assert score("123 !", *WIDTHS).tolist() == [[0] * 22]


def test_emotions_come_from_lower_cased_lemmas():
    # In the NRC lexicon "abandon" is fear, sadness and negative.
    flags = score("Abandons", "emotion", "sentiment")[0].tolist()
    names = [*EMOTIONS, "positive", "negative"]
    assert [name for name, flag in zip(names, flags, strict=True) if flag] == ["fear", "sadness", "negative"]


def test_a_star_in_the_moral_dictionary_matches_a_prefix_and_nothing_else_does():
    assert score("Safety betrayed by good harmony", "morality")[0].tolist() == [1, 0, 0, 0, 0, 1, 0, 1, 0, 0]


def test_imageability_is_the_mean_over_rated_content_words():
    # fire is 7 and idea is 4 on a scale from 1 to 7; "the" is a function word, and bridge has no rating.
    assert score("The fires, the idea, the bridge", "imageability").item() == pytest.approx((1 + 0.5) / 2)


def test_segments_are_scored_apart():
    assert score("a quiet day, then jaw-dropping news", "hyperbole", segments=2).tolist() == [[0], [1]]


@pytest.mark.parametrize(("family", "name"), [("morality", "mfd1.dic"), ("imageability", "mrc.csv")])
def test_an_empty_lexicon_is_an_error_and_not_zeros(tmp_path, monkeypatch, family, name):
    monkeypatch.setenv("RUMORSIFT_DATA", str(tmp_path))
    (tmp_path / "lexicons").mkdir()
    (tmp_path / "lexicons" / name).write_text("WORD,IMAG\nfire,\n")
    with pytest.raises(InputError, match=name):
        score("fire", family)


def test_near_duplicates_ignore_case_and_links_but_not_new_words():
    # With one word more the sets share 9 of 11 members; with two words changed, 5 of 13.
    texts = ["RT ten dead in Paris office http://t.co/a", "ten dead in Lyon street", "http://t.co/b"]
    assert Shingles(texts).nearly_repeat(Shingles(["Ten dead in Paris office", "http://t.co/b"])).tolist() == [
        True,
        False,
        False,
    ]
