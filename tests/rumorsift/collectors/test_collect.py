import asyncio
import gzip
import io
import json
import os
import random
import signal
import subprocess
import sys
import time
import tracemalloc
from collections import Counter
from pathlib import Path

import pytest
from filelock import FileLock

from tests.feeds import MORNING, NOON, collected, feed_server, item, numbered, paged, rss, whole_lines
from tests.support import CONFIGS, ROOT, needs_posix, read_rows, room_for


def has_each_once(count):
    return sorted(collected("text")) == sorted(f"Post {number}" for number in range(count))


@pytest.mark.slow
@needs_posix
def test_a_collector_killed_50_times_ends_with_every_post_once(server, collect, monkeypatch):
    counts = dict.fromkeys("abc", 25)
    met = Counter()
    is_calm = False

    def source(name):
        chance = random.Random(name)

        def answer(request):
            is_first = "start" not in request.query
            kind = "calm" if is_calm else chance.choice([*faults, *["calm", "news"] * 6])
            counts[name] += chance.randrange(1, 9) if kind == "news" else 0
            tag = f'"{counts[name]}"'
            body = paged(request, counts[name], name)
            if kind in faults:
                met[kind] += 1
                return faults[kind](request, body)
            is_same = is_first and request.headers["If-None-Match"] == tag
            met["304" if is_same else "first page" if is_first else "older page"] += 1
            return (304, {}, "") if is_same else (200, {"ETag": tag}, body)

        return answer

    faults = {
        "redirect": lambda request, body: (302, {"Location": request.path}, ""),
        "stall": lambda request, body: request.drip(b"HTTP/1.0 200 OK\r\n\r\n" + body[:300].encode()),
        "429": lambda request, body: (429, {"Retry-After": int(met["429"] == 1)}, ""),
        "500": lambda request, body: (500, {}, body),
        "broken": lambda request, body: (200, {"ETag": '"broken"'}, body[: body.rindex("</title>") - 1]),
    }
    server.routes |= {f"/{name}": source(name) for name in counts} | {"/first": rss(*numbered([0]))}
    options = [*(f"{server.url}/{name}" for name in counts), "--interval", "0.005", "--timeout", "0.2"]
    killer = [sys.executable, ROOT / "tests/feeds.py", "50", f"{server.url}/first", "posts", *options]
    ran = subprocess.run(killer, capture_output=True, text=True, check=True)
    statuses, left = zip(*map(json.loads, ran.stdout.splitlines()), strict=True)
    assert statuses == (-signal.SIGKILL,) * 50 and "Traceback" not in ran.stderr
    assert set(met) == {*faults, "304", "first page", "older page"}

    is_calm = True
    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() + 1)  # past any Retry-After
    collect("/a", "/b", "/c")
    assert sorted(collected("text")) == sorted(f"{name} {n}" for name, count in counts.items() for n in range(count))
    assert len(set(collected("id"))) == sum(counts.values())
    lines = [line.decode() for line in whole_lines("posts")]
    assert all(earlier == lines[: len(earlier)] for earlier in left)  # as one who follows the files needs
    assert len(set(map(len, left))) > 10  # the kills fell amid the work, however fast the machine


@pytest.mark.quick
def test_feeds_as_services_write_them_give_plain_posts(server, collect):
    toot = (
        "<item><link>https://social.example/@ann/11</link><pubDate>Wed, 07 Jan 2015 12:00:00 +0530</pubDate>"
        "<description><![CDATA[<p>Dam <a href='x'>#<span>flood</span></a></p><p>A &amp; B<br>C</p>]]></description>"
        "<media:content url='p.png'><media:description type='plain'>A picture of a river in flood, seen from above"
        "</media:description></media:content></item>"
    )
    skeet = item(
        guid="at://did:plc:b/app.bsky.feed.post/3k",
        link="https://bsky.app/profile/bo.example/post/3k",
        description="If x<y and z>w\nthen run",
        pubDate="07 Jan 15 13:00 CEST",
    )
    news = item(guid=7, link="../a?x=1&y=2", title="<b>Dam</b> &amp; bridge", description="Shut.<script>x()</script>")
    odd = item(title="5 < 6", link="javascript:alert(1)", pubDate="last week", author="desk@news.example (Cy)")
    server.routes["/feeds/rss"] = rss(toot, skeet, news, odd, item(guid=8, description="<img src='a.png'>"))
    server.routes["/bridge"] = (
        (
            "\n<?xml version='1.0' encoding='windows-1251'?><feed xmlns='http://www.w3.org/2005/Atom'>"
            "<author><name>Канал</name></author><entry><id>urn:sha1:1</id><title type='html'>Міст зачинено...</title>"
            "<link href='https://t.me/c/1'/><updated>2015-01-07T20:00:00-05:00</updated>"
            "<content type='html'>&lt;div&gt;Міст зачинено до ранку & далі &#xD83D;&#56832;&lt;/div&gt;"
            "</content></entry></feed>"
        )
        .lstrip()
        .encode("cp1251")
    )
    assert "4 new posts, and 1 with no text left out" in collect("/feeds/rss").err
    collect("/bridge")
    assert [list(post.values())[1:] for post in collected()] == [
        ["5 < 6", "last week", "Cy", ""],
        ["Dam & bridge\n\nShut.", "", "", f"{server.url}/a?x=1&y=2"],
        ["Dam #flood\n\nA & B\nC", "2015-01-07T06:30:00+00:00", "ann@social.example", "https://social.example/@ann/11"],
        [
            "If x<y and z>w\nthen run",
            "2015-01-07T11:00:00+00:00",
            "bo.example",
            "https://bsky.app/profile/bo.example/post/3k",
        ],
        ["Міст зачинено до ранку & далі 😀", "2015-01-08T01:00:00+00:00", "Канал", "https://t.me/c/1"],
    ]
    assert list(collected()[0]) == ["id", "text", "time", "author", "url"]
    assert collected("id")[2:] == [
        "https://social.example/@ann/11",
        "at://did:plc:b/app.bsky.feed.post/3k",
        "urn:sha1:1",
    ]


A = "https://news.example/a"
B = "https://news.example/b"
HOME = "https://news.example/"
POLLS = {
    "a new guid": ([item(guid=1, link=A, title="x")], [item(guid=2, link=A, title="x")], "x"),
    "a guid used again": ([item(guid=1, link=A, title="x")], [item(guid=1, link=B, title="y")], "xy"),
    "one guid for all": ([item(guid=1, title="x")], [item(guid=1, title=title) for title in "zyx"], "xyz"),
    "one guid, over pages": ([item(guid=1, title=title) for title in "yx"], [item(guid=1, title="z")], "xyz"),
    "no guid": ([item(link=A, title="x")], [item(link=B, title="y"), item(link=A, title="x")], "xy"),
    "one link for all": (
        [item(link=A, title="x", pubDate=MORNING)],
        [item(link=A, title="y", pubDate=NOON)],
        "xy",
    ),
    "one guid and link for all": (
        [item(guid=1, link=A, title="x", pubDate=MORNING)],
        [item(guid=1, link=A, title="y", pubDate=NOON)],
        "xy",
    ),
    "two authors": ([], [item(guid=name, link=A, title="x", pubDate=NOON, author=name) for name in "ab"], "xx"),
    "the site's link": ([item(link=HOME, title="x")], [item(link=HOME, title="y")], "xy"),
    "only a text": ([item(title="x")] * 2, [item(title="y"), item(title="x")], "xy"),
    "said again": ([item(title="x", pubDate=MORNING)], [item(title="x", pubDate=NOON)], "xx"),
}


@pytest.mark.parametrize(("first", "second", "texts"), POLLS.values(), ids=POLLS)
def test_a_post_is_known_again_and_no_other_is_taken_for_it(server, collect, first, second, texts):
    for items in (first, second, second):
        server.routes["/feed"] = rss(*items)
        collect("/feed")
    assert "".join(collected("text")) == texts
    assert len(set(collected("id"))) == len(texts)


def test_two_feeds_may_share_a_post_or_only_a_guid(server, collect):
    for name in "ab":
        second = item(guid="urn:post:2", link=f"https://{name}.example/2", title=f"second of {name}", pubDate=NOON)
        server.routes[f"/{name}"] = rss(item(guid=1, title=f"first of {name}"), second, item(guid=A, title="shared"))
    collect("/a", "/b", "/a")
    assert sorted(collected("text")) == ["first of a", "first of b", "second of a", "second of b", "shared"]
    assert len(set(collected("id"))) == 5 and len(server.requests) == 2
    Path("posts/.collect.sqlite").unlink()  # as when only the visible files are copied
    collect("/a", "/b")
    assert len(collected()) == 5


def test_a_gap_is_filled_although_paging_is_broken_off_and_the_pages_move(server, collect):
    count = 8
    broken = None
    server.routes["/feed"] = lambda request: (
        (500, {}, "") if request.query.get("start", 0) == broken else paged(request, count)
    )
    collect("/feed")
    count = 30
    broken = "10"
    assert "500" in collect("/feed", status=2).err
    count = 42
    broken = None
    collect("/feed")
    assert has_each_once(42)
    count = 43
    server.requests[:] = []
    collect("/feed")
    assert has_each_once(43) and len(server.requests) == 1


def test_paging_ends_where_links_go_round_or_lead_nowhere_and_a_gap_is_reported(server, collect):
    server.routes["/round"] = lambda request: rss(
        *numbered([0]), older=f"?page={int(request.query.get('page', 0)) + 1}"
    )
    collect("/round")
    assert len(server.requests) == 4
    server.routes["/feed"] = rss(*numbered([1]), older="/gone")
    assert "older posts cannot be collected, since it answered 404" in collect("/feed", status=2).err
    assert "missed" not in collect("/feed").err
    server.routes["/feed"] = rss(*numbered([2]))
    assert "may have been missed" in collect("/feed").err
    assert has_each_once(3)


def test_a_mastodon_timeline_is_read_back_by_its_link_header(server, collect):
    def timeline(request):
        numbers = range(int(request.query.get("max_id", 5)))[::-1][:2]
        about = {"account": {"acct": "ann"}, "created_at": "2015-01-07T12:00:00.000Z"}
        statuses = [about | {"uri": f"{A}/{n}", "content": f"<p>Post {n}</p>"} for n in numbers]
        return 200, {"Link": f'<?max_id={numbers[-1]}>; rel="next"'} if numbers else {}, json.dumps(statuses)

    server.routes["/api/v1/timelines/tag/flood"] = timeline
    collect("/api/v1/timelines/tag/flood")
    assert has_each_once(5)
    assert list(collected()[-1].values()) == [f"{A}/0", "Post 0", "2015-01-07T12:00:00+00:00", "ann", f"{A}/0"]


def test_requests_are_conditional_until_the_keywords_change(server, collect):
    feed = rss(item(title="The DAM broke"), item(title="Повінь у місті"), item(title="Football"))
    tags = {"ETag": 'W/"é"', "Last-Modified": NOON}
    server.routes["/feed"] = lambda request: (304, {}, "") if request.headers["If-None-Match"] else (200, tags, feed)
    for _ in range(2):
        collect("/feed", "--keywords", "dam, повінь")
    assert collected("text") == ["Повінь у місті", "The DAM broke"]
    sent = server.requests[1].headers
    assert [sent["If-None-Match"], sent["If-Modified-Since"]] == list(tags.values())
    assert sent["User-Agent"].startswith("rumorsift/")
    collect("/feed")
    assert collected("text")[2:] == ["Football"]


@pytest.mark.parametrize("headers", [{"Retry-After": 10800}, {"Retry-After": NOON, "Date": MORNING}])
def test_retry_after_holds_across_restarts(server, collect, monkeypatch, headers):
    server.routes["/feed"] = (429, headers, "")
    now = time.time()
    collect("/feed", status=2)
    server.routes["/feed"] = rss(*numbered([0]))
    monkeypatch.setattr(time, "time", lambda: now + 10700)
    assert "asks for a wait" in collect("/feed", status=2).err and len(server.requests) == 1
    monkeypatch.setattr(time, "time", lambda: now + 10900)
    collect("/feed")
    assert has_each_once(1)


RESETS = {
    "Mastodon": {"X-RateLimit-Reset": "2015-01-07T09:05:00.123456Z", "Date": MORNING},
    "a Unix time": {"X-RateLimit-Reset": 1420621500, "Date": MORNING},
    "seconds": {"X-RateLimit-Reset": "300.0"},
}


@pytest.mark.parametrize("headers", RESETS.values(), ids=RESETS)
def test_a_rate_limits_reset_is_waited_for(server, collect, monkeypatch, headers):
    server.routes["/feed"] = (429, headers, "")
    now = time.time()
    assert "asks for a wait of 300 more seconds" in collect("/feed", status=2).err
    server.routes["/feed"] = rss(*numbered([0]))
    monkeypatch.setattr(time, "time", lambda: now + 290)
    assert "not read this time" in collect("/feed", status=2).err and len(server.requests) == 1
    monkeypatch.setattr(time, "time", lambda: now + 310)
    collect("/feed")
    assert has_each_once(1)


@pytest.mark.parametrize("answer", [(500, RESETS["Mastodon"], ""), (429, {"X-RateLimit-Reset": "soon"}, "")])
def test_a_reset_holds_nothing_back_if_it_is_unreadable_or_not_the_cause(server, collect, answer):
    server.routes["/feed"] = answer
    assert "wait" not in collect("/feed", status=2).err


def test_paging_stops_short_of_the_rate_limit_and_goes_on_after_it(server, collect, monkeypatch):
    def answer(request):
        headers = RESETS["Mastodon"] | {"X-RateLimit-Remaining": allowed - len(server.requests), "ETag": "1"}
        if request.headers["If-None-Match"]:
            return 304, headers, ""
        return 200, headers, paged(request, 20)

    server.routes["/feed"] = answer
    now = time.time()
    allowed = 2
    said = collect("/feed", status=2).err
    assert "10 new posts" in said and "left for later" in said and "wait of 300" in said
    collect("/feed", status=2)
    assert len(server.requests) == 2
    monkeypatch.setattr(time, "time", lambda: now + 310)
    allowed = 3  # the answer "not changed" uses it up
    collect("/feed", status=2)
    assert len(server.requests) == 3
    monkeypatch.setattr(time, "time", lambda: now + 620)
    allowed = 6  # and here the last page does
    collect("/feed")
    assert has_each_once(20) and len(server.requests) == 6


@needs_posix
def test_a_failing_source_is_asked_ever_more_rarely_until_it_recovers(server, lightning, monkeypatch):
    answers = iter([(500, {}, "")] * 7 + [rss(), (503, {"Retry-After": 900}, "")])
    pauses = []
    sleep = asyncio.sleep

    async def pause(seconds):
        if seconds:
            pauses.append(round(seconds, -1))
        if len(pauses) == 9:
            os.kill(os.getpid(), signal.SIGINT)
        await sleep(0)

    server.routes["/feed"] = lambda _: next(answers)
    monkeypatch.setattr(asyncio, "sleep", pause)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        lightning("collect", f"{server.url}/feed", status=130)
    finally:
        signal.signal(signal.SIGINT, before)
    assert pauses == [120, 240, 480, 960, 1920, 3600, 3600, 60, 900]


def test_each_bad_answer_is_an_error_that_stops_no_other_source(server, collect):
    whole = rss(*numbered([8, 9]))
    Path("local.xml").write_text(whole)
    bad = [
        ("<!doctype html><html><body>Sign in</body></html>", "not an RSS or Atom feed"),
        ("", "not an RSS or Atom feed"),
        ("local.xml", "not an RSS or Atom feed"),
        (whole[:-30], "cut short"),
        (whole.replace("Post 8", "<![CDATA[Post 8"), "damaged"),
        ((200, {"Content-Length": 9999}, whole), "cut short"),
        ((200, {"Content-Encoding": "gzip"}, whole), "damaged"),
        (f'<!DOCTYPE rss [\n<!ENTITY a "b">]>{whole}'.encode("utf-16"), "XML entities"),
        ((304, {}, ""), "304"),
        (lambda request: (301, {"Location": request.path}, ""), "redirects more than"),
        ((302, {"Location": Path("local.xml").absolute().as_uri()}, ""), "leads to"),
        (lambda request: request.drip(b"HTTP/1.0 200 OK\r\n\r\n"), "within 1 seconds"),
        (lambda request: request.drip(b"HTTP/1.0 200 OK\r\nHeader: "), "within 1 seconds"),
    ]
    server.routes |= {f"/{n}": answer for n, (answer, _) in enumerate(bad)} | {"/good": rss(*numbered([0]))}
    lines = collect(*server.routes, "--timeout", 1, status=2).err.splitlines()
    for number, (_, words) in enumerate(bad, start=1):
        [line] = [line for line in lines if line.startswith(f"Source {number} ")]
        assert words in line
    assert "13 of 14 sources" in lines[-1] and has_each_once(1)


def test_a_large_feed_is_read_unless_it_would_take_the_parser_hours(server, collect, monkeypatch):
    whole = rss(*numbered(range(400)))
    server.routes |= {"/large": whole, "/cut": whole[:-30], "/slow": rss(item(title="x", author="a" * 10**6))}
    assert "cut short" in collect("/large", "/cut", status=2).err and has_each_once(400)
    monkeypatch.setattr("rumorsift.collectors.feeds.MAX_SECONDS", 0.2)
    assert "takes over 0.2 seconds" in collect("/slow", status=2).err


def test_a_packed_answer_is_refused_before_it_is_unpacked(server, collect):
    server.routes["/feed"] = 200, {"Content-Encoding": "gzip"}, gzip.compress(b" " * 2**25) * 32
    tracemalloc.start()
    try:
        assert "over the limit of 16 MiB" in collect("/feed", status=2).err
        assert tracemalloc.get_traced_memory()[1] < 2**25
    finally:
        tracemalloc.stop()


def test_a_server_that_the_user_did_not_name_is_never_contacted(server, collect):
    with feed_server() as other:
        server.routes["/moved"] = 301, {"Location": f"{other.url}/feed"}, ""
        server.routes["/feed"] = rss(item(title="Post 0", link=f"{other.url}/0"), older=f"{other.url}/feed")
        assert collect("/moved", "/feed", status=2).err.count(f"leads to {other.url},") == 2
        assert has_each_once(1) and not other.requests


def test_an_addresss_secrets_reach_its_server_and_nothing_else(server, collect):
    secrets = password, key, token = "hunter2", "f3a9c1d27b6e4f08a5c9", "open-sesame"
    address = f"{server.url.replace('//', f'//ann:{password}@')}/{key}/rss?token={token}"
    first = rss(
        item(guid=f"{A}?token={token}", title=f"Leave at {B}?token={token}"),
        item(link="1", title="Relative"),
        older=f"rss?token={token}&page=2",
    )
    second = 500, {}, address
    server.routes[f"/{key}/rss"] = lambda request: second if "page" in request.query else first
    said = collect(address, status=2).err + collect(address.replace("http", "htp"), status=2).err
    kept = b"".join(path.name.encode() + path.read_bytes() for path in Path("posts").iterdir())
    assert not [secret for secret in secrets if secret in said or secret.encode() in kept]
    second = rss(item(title="Older"))
    collect(address)
    assert collected("text") == ["Relative", f"Leave at {B}?token=hidden", "Older"]
    assert {(request.headers["Authorization"], request.query["token"]) for request in server.requests} == {
        ("Basic YW5uOmh1bnRlcjI=", token)
    }


@pytest.mark.parametrize("room", [0, 10_000, 100_000])
def test_a_full_disk_gets_one_line_and_loses_nothing(server, collect, lightning, room):
    def answer(request):
        feed = rss(*(item(guid=n, title=f"Post {n}", author="Ann " * 400) for n in range(count)))
        return (304, {}, "") if request.headers["If-None-Match"] == str(count) else (200, {"ETag": count}, feed)

    server.routes["/feed"] = answer
    count = 1
    collect("/feed")
    count = 80
    with room_for(room):
        [line] = collect("/feed", status=2).err.splitlines()
    assert "could not be" in line and "posts" in line
    lightning("read", "posts")
    collect("/feed")
    assert has_each_once(80)


def test_a_folder_has_one_collector(server, collect):
    with FileLock("posts/.collect.lock"):
        assert "has another collector" in collect("/feed", status=2).err
    assert not server.requests


def test_read_takes_the_folder_and_stream_the_standard_output(server, collect, lightning, encoder, monkeypatch):
    server.routes["/feed"] = rss(*(item(guid=n, title=f"Fire\u2028at gate {n}", pubDate=NOON) for n in range(3)))
    collect("/feed")
    assert "left out" not in lightning("read", "posts", "--output", "clean.csv").out
    assert read_rows("clean.csv") == [post | {"label": ""} for post in collected()]

    lines = lightning("collect", f"{server.url}/feed", "--once").out
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(lines.encode())))
    options = ["--data", "Table", "--data.path", "-", "--data.classes", "fake,real", "--model.encoder", encoder]
    replies = lightning("stream", "--config", CONFIGS / "stream.yaml", *options).out
    assert [json.loads(line)["id"] for line in replies.splitlines()] == collected("id")


def test_the_command_imports_no_torch():
    check = "import sys, rumorsift.cli.collect; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
