import pytest

from rumorsift_core.duplicates import wording_key
from rumorsift_core.language import detect_language
from rumorsift_core.links import without_links
from rumorsift_core.shingles import Shingles

pytestmark = pytest.mark.quick

TAGS = "#a #b #c #d #e "
UNSPACED = {
    "zh": "听说水库今晚要决堤了，大家快跑",
    "ja": "ダムが今夜決壊するらしいです",
    "ko": "댐이 오늘 밤 무너진다고 합니다",
    "th": "เขื่อนจะแตกคืนนี้",
}


@pytest.mark.parametrize(("language", "words"), UNSPACED.items())
def test_a_link_ends_where_an_unspaced_script_begins(language, words):
    first = f"{TAGS}https://t.example/x?a=1{words}"
    second = f"{TAGS}https://t.example/y?a=1{words}"
    assert without_links(first) == f"{TAGS}http {words}"
    assert wording_key(first) == wording_key(second) != wording_key(first.replace(words, words[1:]))
    assert detect_language([first]) == language


def test_a_full_width_comma_ends_a_link_before_a_number():
    assert wording_key(f"{TAGS}https://t.example/a，3人死亡") != wording_key(f"{TAGS}https://t.example/a，300人死亡")


def test_posts_that_differ_after_their_links_are_not_near_duplicates():
    warning = Shingles(["转发http://t.example/a水库要决堤"])
    all_clear = Shingles(["转发http://t.example/a道路已恢复"])
    assert not warning.nearly_repeat(all_clear).any()


def test_an_address_in_a_spaced_script_is_one_link():
    assert without_links("Див. https://uk.example/wiki/Київ тут") == "Див. http тут"
