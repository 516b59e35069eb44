import hashlib
import html
import json
import socket
import tarfile
import threading
from dataclasses import replace
from datetime import datetime
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from datamodules.base import teaching
from datamodules.corpora import PHEME, pheme
from rumorsift_core.errors import InputError
from tests.support import DEMO_POSTS, demo_rows, write_rows

ROWS = [row | {"id": str(2**60 + n), "text": row["text"] + " & so"} for n, row in enumerate(demo_rows()[::6])]
LAYOUTS = {
    "pheme-rnr-dataset": ("", "source-tweet"),
    "all-rnr-annotated-threads": ("-all-rnr-threads", "source-tweets"),
}


def unpack(folder, layout="pheme-rnr-dataset"):
    suffix, inner = LAYOUTS[layout]
    for row in ROWS:
        thread = folder / layout / (row["event"] + suffix) / f"{row['label']}s" / row["id"]
        time = datetime.fromisoformat(row["created_at"]).strftime("%a %b %d %H:%M:%S %z %Y")
        for name, content in {
            f"{inner}/{row['id']}.json": json.dumps({"text": html.escape(row["text"]), "created_at": time}),
            f"{inner}/._{row['id']}.json": "\0\5",
            "reactions/1.json": json.dumps({"text": "a reply"}),
        }.items():
            (thread / name).parent.mkdir(parents=True, exist_ok=True)
            (thread / name).write_text(content)
    return folder / layout


def pack(folder, archive, compression="bz2"):
    with tarfile.open(archive, f"w:{compression}") as tar:
        tar.add(folder, folder.name)
    return archive


def divided(path=None, seed=0, target="harbour-fire", **settings):
    if path is not None:
        path = str(path)
    data = PHEME(target, path, **settings)
    data.seed = seed
    data.load(with_source=True)
    return data, data.labels


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_form_gives_the_same_posts_and_split(tmp_path, layout):
    compact, labels = divided(write_rows(tmp_path / "compact.csv", ROWS[::-1]), split="chronological")
    folder = unpack(tmp_path / "unpacked", layout)
    # The nine-event archive is gzip under a .bz2 name.
    for path in (
        folder,
        folder.parent,
        pack(folder, tmp_path / "a.tar.bz2"),
        pack(folder, tmp_path / "b.tar.bz2", "gz"),
    ):
        data, hidden = divided(path, split="chronological")
        assert (data.split, data.checksums(False), hidden) == (compact.split, compact.checksums(False), labels)


def test_a_cut_archive_is_refused(tmp_path):
    archive = pack(unpack(tmp_path), tmp_path / "a.tar.gz", "gz")
    archive.write_bytes(archive.read_bytes()[:4000])
    with pytest.raises(InputError, match="damaged"):
        divided(archive)


def test_the_random_split_has_the_papers_shares_and_follows_the_seed_alone(tmp_path):
    data, hidden = divided(DEMO_POSTS)
    assert (len(data.split.pool), len(data.split.test), len(data.split.source)) == (96, 24, 240)
    assert set(data.view.labels) == set(data.split.source)
    with teaching(data, data.view, {}):
        assert set(data.labels) == set(data.split.source)
    assert data.labels == hidden
    assert len(hidden) == 360
    assert "label" not in data.posts
    relabelled = write_rows(tmp_path / "other.csv", [row | {"label": "rumour"} for row in demo_rows()[::-1]])
    assert divided(relabelled)[0].split == data.split
    assert divided(DEMO_POSTS, seed=1)[0].split.test != data.split.test


def test_the_chronological_split_tests_on_the_last_posts():
    last = [row["id"] for row in demo_rows() if row["event"] == "dam-warning"][-24:]
    first = divided(DEMO_POSTS, 0, "Dam", split="chronological")[0].split
    second = divided(DEMO_POSTS, 1, "Dam", split="chronological")[0].split
    assert first.test == second.test == last
    assert first.pool != second.pool


@pytest.fixture
def served(tmp_path, monkeypatch):
    """Publish the archive on a local server, and start from an empty data folder."""
    archive = pack(unpack(tmp_path), tmp_path / "published")
    monkeypatch.setenv("RUMORSIFT_DATA", str(tmp_path / "data"))
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

        def publish(port=server.server_port, checksum=None):
            checksum = checksum or hashlib.md5(archive.read_bytes()).hexdigest()
            download = replace(pheme.FIVE_EVENTS, url=f"http://127.0.0.1:{port}/published", checksum=f"md5:{checksum}")
            monkeypatch.setattr(pheme, "FIVE_EVENTS", download)

        yield publish
        server.shutdown()


def test_a_missing_corpus_is_downloaded_once_with_a_progress_bar(served, capsys):
    served()
    assert len(divided()[0].posts) == len(ROWS)
    assert "100%" in capsys.readouterr().err
    Path("published").unlink()
    assert len(divided()[0].posts) == len(ROWS)


def test_a_download_that_fails_its_checksum_is_not_kept(served):
    served(checksum="0" * 32)
    with pytest.raises(InputError, match="checksum"):
        divided()
    assert not list(Path("data/pheme").iterdir())


def test_with_no_network_one_message_says_what_to_put_where(served, tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        served(port=deaf.getsockname()[1])
        with pytest.raises(InputError, match=f"Get it from http.* save it as {tmp_path}/data/pheme/phemernr"):
            divided()
