import gc
import random
import stat
import tempfile
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import pytest

from datamodules.features.ngrams import Ngrams
from rumorsift import DDT, ActiveLearner, BertBaseline, Demo, Detector, InputError, KernelDetector, Table, TypiClust
from tests.support import IS_POSIX, asked, read_rows, table_rows, write_rows

pytestmark = pytest.mark.usefixtures("no_charts")

POSTS = pd.DataFrame(table_rows(360)).assign(id=lambda posts: posts.index.astype(str), author="someone")
TRUTH, BLANK = POSTS.set_index("id")["label"], POSTS.drop(columns="label")
CLASSES = ["fake", "real"]


def make(posts=BLANK[:100], model=None, **options):
    return ActiveLearner(model or KernelDetector(None), Table(posts, classes=CLASSES), **options)


def answer(learner, count=20):
    batch = learner.query(count)
    learner.teach(TRUTH[batch.index])
    return batch


def labelled(learner):
    return learner.scores().query("status == 'labelled'")["predicted"].to_dict()


@pytest.mark.parametrize("kind", [KernelDetector, BertBaseline, DDT])
@pytest.mark.quick
def test_query_teach_add_score_predict_and_embed(encoder, kind):
    learner = make(model=kind(encoder), trainer={"max_epochs": 2})
    assert learner.scores().empty
    assert list(learner.scores()) == ["predicted", "p_fake", "p_real", "status"]
    assert learner.embed(["a bridge"]).shape[0] == 1
    assert learner.query(20).equals(first := answer(learner))
    assert first.equals(BLANK.set_index("id").loc[first.index])
    assert set(answer(learner, 10).index).isdisjoint(first.index)

    learner.add(pd.concat([BLANK[100:130], BLANK[:1].assign(id="copy")]))
    scores = learner.scores()
    assert list(scores.index) == [*BLANK["id"][:130], "copy"]
    assert scores.loc["copy"].equals(scores.loc["0"].rename("copy"))
    assert scores["status"][100:130].eq("new, not vouched for").all()
    open_ids = scores.index[:130][scores["status"][:130].ne("labelled")]
    texts = BLANK.set_index("id")["text"][open_ids]
    assert learner.predict(texts)["p_fake"].tolist() == pytest.approx(scores["p_fake"][open_ids].tolist(), abs=2e-3)
    assert np.isfinite(vectors := learner.embed(texts)).all()
    assert len(vectors) == len(texts)
    assert not list(Path().iterdir())


def test_without_a_folder_nothing_outlives_the_learner(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    answer(learner := make())
    learner.scores()
    del learner
    gc.collect()
    assert not list(tmp_path.iterdir())


def test_the_same_call_resumes_and_the_commands_work_on_the_folder(lightning, encoder):
    first = make(model=KernelDetector(encoder), run_dir="run")
    answer(first)
    waiting, scores = first.query(20), first.scores()
    again = make(model=KernelDetector(encoder), run_dir="run")  # while the first is still alive, as in a notebook
    assert again.query(20).equals(waiting)
    assert again.scores().equals(scores)
    assert again.predict(["a fire"]).equals(first.predict(["a fire"]))
    assert first.run.ledger.rounds.count() == 1
    alone = ActiveLearner(KernelDetector(encoder), Table(), run_dir="run")  # the folder holds its posts
    pd.testing.assert_frame_equal(alone.scores(), scores, atol=1e-4)
    assert not IS_POSIX or stat.S_IMODE(Path("run").stat().st_mode) == 0o700
    lightning("predict", "--run_dir", "run", "--input", write_rows(Path("a.csv"), table_rows(3)), "--output", "b.csv")
    assert pd.read_csv("b.csv")["p_fake"].tolist() == pytest.approx(first.predict(POSTS["text"][:3])["p_fake"].tolist())
    assert Detector.load("run").predict(POSTS["text"]).equals(first.predict(POSTS["text"]))


def test_the_learner_picks_what_the_command_line_does(lightning, quick, encoder):
    lightning("fit", *quick("kernel", "--data", "Demo", "--active.initial", 0))
    learner = ActiveLearner(KernelDetector(encoder), data := Demo(), run_dir="python")
    for count in (6, 6, 6, 6):
        learner.teach({id_: data.labels[id_] for id_ in learner.query(count).index})
    assert asked("python").equals(asked("run"))
    assert len(learner.scores()) == len(data.split.pool)
    with pytest.raises(InputError, match="fixed corpus"):
        learner.add(BLANK)


def test_a_strategy_that_needs_no_classifier_picks_the_first_posts(encoder):
    typical = make(model=KernelDetector(encoder), strategy=TypiClust()).query(5)
    assert set(typical.index) != set(make().query(5).index)


@pytest.mark.parametrize(
    ("answers", "message"),
    [
        ({"1": "fake", "x": "real"}, "No post in the pool has the id 'x'"),
        ({"1": "fake", "2": "fkae"}, "not one of"),
        ({"1": ["fake", "real"]}, "not one of"),
    ],
)
def test_a_bad_answer_is_named_and_none_is_taken(answers, message):
    with pytest.raises(InputError, match=message):
        (learner := make()).teach(answers)
    assert learner.answers.empty


def test_a_query_shows_the_first_copy_as_the_page_does():
    posts = pd.DataFrame({"text": ["The dam has burst, they say"] * 2, "author": ["ann", "bob"]})
    learner = make(write_rows(Path("posts.csv"), posts.assign(id=["b", "a"]).to_dict("records")))
    [post] = learner.run.ledger.posts.all()
    assert learner.query(1).index.tolist() == [learner.run.ledger.posts.shown_row(post.id, post.text).id]
    assert make(posts).query(1)["author"].tolist() == ["ann"]


def test_each_persons_answers_are_kept_apart():
    learner = make()
    learner.teach({1: "FAKE", 2: "real", 3: None}, who="ann")
    learner.teach({"1": "real", "2": "fake"}, who="bo")
    assert learner.answers.loc["1"].to_numpy().tolist() == [["ann", "fake"], ["bo", "real"]]
    assert labelled(learner) == {"1": "real", "2": "fake"}
    learner.undo(["1", "2"], who="bo")
    assert labelled(learner) == {"1": "fake", "2": "real"}


def test_a_data_set_and_a_frame_with_only_its_index_are_tables():
    from_data_set = make(datasets.Dataset.from_pandas(BLANK[:100]))
    assert from_data_set.query(5).equals(make().query(5))
    learner = make(BLANK[["text"]][10:60])
    learner.teach({17: "fake", 42: "real"})
    learner.add(BLANK[["text"]][100:120].reset_index(drop=True))  # its index starts again
    assert learner.scores().index.is_unique
    assert len(learner.scores()) == 70
    assert labelled(learner) == {"17": "fake", "42": "real"}


@pytest.mark.parametrize("labels_between", [False, True])
def test_rows_added_one_at_a_time_need_no_more_labels_than_together(labels_between):
    answer(learner := make())
    for number in range(100, 140):
        learner.add(BLANK[number : number + 1])
        learner.cycle.catch_up()
        if labels_between and learner.run.questions.fresh_labels_wanted():
            learner.teach(TRUTH[learner.run.questions.draw(1)])
    questions = learner.run.questions
    assert len(questions.labels) - 20 + sum(questions.fresh_labels_wanted().values()) == 8  # a fifth
    assert questions.next_post(taken=set(BLANK["id"][100:140]))  # a second tab gets a post


def test_only_new_posts_get_features(monkeypatch):
    answer(learner := make())
    learner.scores()
    sizes, extract = [], Ngrams.__call__
    monkeypatch.setattr(
        Ngrams, "__call__", lambda own, texts, device: sizes.append(len(texts)) or extract(own, texts, device)
    )
    for start in (100, 105):
        learner.add(BLANK[start : start + 5])
        learner.scores()
    assert sizes == [5, 5]


def test_a_pick_keeps_its_strategy_though_a_refit_drops_it():
    answer(learner := make(run_dir="run", audit=0))
    on_screen = learner.query(20).index[-1]
    learner.teach(TRUTH[learner.query(20).index[:10]])
    assert on_screen not in learner.query(1).index
    learner.run.questions.record({on_screen: "fake"}, "page", sought=False)
    assert asked("run")["strategy"].iloc[-1] == "LookAhead"


ACCENTED = BLANK[:60].assign(text="Zażółć gęślą 😱 " + BLANK["text"][:60])
CHANGES = {
    "next export": lambda posts: BLANK[100:160],
    "next export, with the same ids": lambda posts: BLANK[100:160].assign(id=posts["id"].tolist()),
    "sorted and renumbered": lambda posts: posts[::-1].assign(id=posts["id"].tolist()),
    "typos": lambda posts: posts.assign(
        text=posts["text"].mask(posts.index < 25, posts["text"].str.replace("e", "ee", n=1))
    ),
    "lossy encoding": lambda posts: posts.assign(
        text=posts["text"].str.encode("cp1252", "replace").str.decode("cp1252")
    ),
    "misread encoding": lambda posts: posts.assign(
        text=posts["text"].str.encode("utf-8").str.decode("cp1252", "replace")
    ),
    "ids dropped": lambda posts: posts.drop(columns="id"),
}


@pytest.mark.parametrize("with_ids", [True, False])
@pytest.mark.parametrize("change", CHANGES)
def test_no_change_to_the_file_detaches_or_moves_a_label(change, with_ids):
    def opened(posts):
        (posts if with_ids else posts.drop(columns="id", errors="ignore")).to_csv("posts.csv", index=False)
        return make("posts.csv", run_dir="run")

    def labels(learner):
        return {learner.data.posts["text"][id_][-20:]: label for id_, label in learner.run.questions.labels.items()}

    learner = opened(ACCENTED)
    learner.teach({id_: random.Random(id_).choice(CLASSES) for id_ in learner.query(60).index})
    before, ids = labels(learner), learner.run.questions.labels
    for _ in range(2):
        learner = opened(CHANGES[change](ACCENTED))
        assert learner.run.questions.labels == ids
        assert change == "typos" or labels(learner) == before
        added = 60 if change.startswith("next export") else 25 if change == "typos" and not with_ids else 0
        assert len(learner.data.split.pool) == len(learner.scores()) == 60 + added
    assert change != "lossy encoding" or learner.data.posts["text"].str.contains("😱").all()
    assert change != "typos" or not with_ids or learner.data.posts["text"]["0"] != ACCENTED["text"][0]


def test_after_renumbering_an_id_names_the_tables_post():
    make(BLANK[:50], run_dir="run")
    learner = make(BLANK[:50][::-1].assign(id=BLANK["id"][:50].tolist()), run_dir="run")
    learner.teach({"0": "fake"})
    assert learner.data.posts["text"][list(learner.run.questions.labels)].tolist() == [BLANK["text"][49]]


def test_another_export_of_like_posts_under_the_same_ids_takes_no_label():
    def export(first):
        return pd.DataFrame(
            {"id": range(20), "text": [f"Claim number {first + n} about the bridge" for n in range(20)]}
        )

    make(export(100), run_dir="run").teach({n: CLASSES[n % 2] for n in range(20)})
    scores = make(export(200), run_dir="run").scores()
    assert scores["status"][[str(n) for n in range(20)]].ne("labelled").all()
    assert scores["status"].eq("labelled").sum() == 20


@pytest.mark.parametrize("is_added", [True, False])
def test_a_few_like_posts_under_taken_ids_take_no_label(is_added):
    posts = ACCENTED.assign(text=ACCENTED["text"].mask(ACCENTED.index < 2, "Мост закрыт " + ACCENTED["id"]))
    (learner := make(posts, run_dir="run")).teach({"0": "fake", "1": "real", "2": "fake"})
    others = pd.DataFrame({"id": ["0", "1"], "text": ["Вода чистая 0", "Свет включён 1"]})
    if is_added:
        learner.add(pd.concat([others, posts[2:3].assign(text="Not true that " + posts["text"][2])]))
    else:
        learner = make(pd.concat([others, posts[2:]]), run_dir="run")
    assert learner.data.posts["text"][list(learner.run.questions.labels)].tolist() == posts["text"][:3].tolist()
    assert len(learner.scores()) == 62 + is_added


def test_a_table_that_goes_back_to_its_first_encoding_gains_no_row():
    make(ACCENTED, run_dir="run").teach({"0": "fake", "1": "real"})
    make(CHANGES["lossy encoding"](ACCENTED), run_dir="run")
    assert len(list(make(ACCENTED, run_dir="run").run.ledger.posts.rows())) == 60


def test_a_corrected_text_that_keeps_its_answer_is_named(capsys):
    make(BLANK[:9], run_dir="run").teach({"3": "fake"})
    make(BLANK[:9].assign(text=BLANK["text"][:9].mask(BLANK["id"][:9].eq("3"), BLANK["text"][3] + "s")), run_dir="run")
    assert "keep their answers: 3." in capsys.readouterr().out


def test_the_scores_file_has_every_export_with_its_columns(lightning, quick):
    def fit(posts):
        posts.to_csv("posts.csv", index=False)
        lightning("fit", *quick("table", "--data.path", "posts.csv"))
        return pd.read_csv("run/scores.csv", dtype=str).set_index("id")

    fit(POSTS[:40].assign(label=POSTS["label"][:30]))
    scores = fit(BLANK[40:60].drop(columns="author").assign(channel="news"))
    assert scores["status"].eq("labelled").sum() == 30
    assert (scores["author"].count(), scores["channel"].count(), len(scores)) == (40, 20, 60)


def test_a_files_answers_are_kept_under_its_name(lightning, quick):
    BLANK[:50].to_csv("posts.csv", index=False)
    arguments = quick("table", "--data.path", "posts.csv", "--data.classes", "fake,real")
    lightning("fit", *arguments)
    [batch] = Path("run/batches").iterdir()
    rows = [row | {"label": TRUTH[row["id"]]} for row in read_rows(batch)]
    write_rows(batch.with_name("ann.csv"), rows[:5])
    write_rows(batch.with_name("bo.csv"), rows[5:])
    lightning("fit", *arguments)
    assert make(None, run_dir="run").answers["who"].value_counts().to_dict() == {"file:bo.csv": 7, "file:ann.csv": 5}


def test_an_answer_with_no_ref_is_not_guessed_after_renumbering(lightning, quick):
    arguments = quick("table", "--data.path", "posts.csv", "--data.classes", "fake,real")
    BLANK[:50].to_csv("posts.csv", index=False)
    lightning("fit", *arguments)
    BLANK[:50].assign(id=[str(n + 1) for n in range(50)]).to_csv("posts.csv", index=False)
    write_rows(Path("run/batches/ann.csv"), [{"id": "7", "label": "fake"}, {"id": "50", "label": "real"}])
    assert "the id 7 has named two posts" in lightning("fit", *arguments).out
    assert make(None, run_dir="run").answers["label"].to_dict() == {"50": "real"}


@pytest.mark.parametrize("rows", [slice(10, 60), slice(10, 40)])
def test_an_export_that_lacks_the_labels_withdraws_none(rows):
    make(POSTS[:40], run_dir="run")
    export = POSTS.assign(label=POSTS["label"].where(POSTS.index == 15))[rows]
    assert len(make(export, run_dir="run").answers) == 40


def test_clearing_a_tables_last_label_undoes_it():
    assert len(make(BLANK[:9].assign(label=["fake"] + [None] * 8), run_dir="run").answers) == 1
    assert make(BLANK[:9].assign(label=None), run_dir="run").answers.empty


def test_an_answer_that_the_saved_model_has_not_learnt_is_pointed_out(caplog):
    answer(learner := make(run_dir="run"))
    answer(learner, 5)
    Detector.load("run")
    assert "has not learnt the last 5 answers" in caplog.text
    learner.scores(), caplog.clear()
    Detector.load("run")
    assert not caplog.text


def test_a_skip_hides_no_other_persons_label():
    learner = make()
    learner.teach({"1": "fake", "2": "real"}, who="ann")
    learner.teach({"1": "real"}, who="bo")
    learner.teach({"1": None, "2": None, "3": None}, who="bo")
    assert learner.run.questions.labels == {"1": "fake", "2": "real"}
    assert learner.answers["who"].to_dict() == {"1": "ann", "2": "ann", "3": "bo"}
    learner.undo(1, who="ann")
    assert learner.run.questions.labels == {"2": "real"}


def test_an_added_copy_does_not_change_a_label_but_an_edited_row_does(capsys):
    learner = make(POSTS[:20].assign(label="fake"))
    for _ in range(2):
        learner.add(POSTS[:1].assign(id="copy", label="real"))
        assert "disagrees with 1" in capsys.readouterr().out
    assert learner.run.questions.labels["0"] == "fake"
    learner.add(POSTS[1:2].assign(label="real"))
    assert learner.run.questions.labels["1"] == "real"


def test_a_test_post_never_joins_the_pool():
    learner = make(POSTS[:60].assign(split=["train"] * 40 + ["test"] * 20))
    tested = learner.data.posts["text"][learner.data.split.test].tolist()
    learner.add(pd.concat([POSTS[50:52].assign(id=["a", "b"]), POSTS[100:102].assign(id=["55", "c"])]))
    learner.scores()
    texts, split = learner.data.posts["text"], learner.data.split
    assert sorted(texts[split.test]) == sorted(tested)
    assert sorted(texts[split.pool]) == sorted([*POSTS["text"][:40], *POSTS["text"][100:102]])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: make(strategy="Entropy"), "instance of rumorsift.Strategy, and not the text"),
        (lambda: ActiveLearner(KernelDetector(None), BLANK), "such as Table"),
        (lambda: make(trainer={"precision": "bf16-true"}).prepare(), "precision must be 32"),
        (lambda: make().teach(["fake"]), "by id"),
        (lambda: make().add(POSTS[200:210].assign(split="test")), "holds some out"),
        (lambda: ActiveLearner(KernelDetector(None), Demo()).add(BLANK), "fixed corpus"),
    ],
)
def test_a_wrong_argument_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_adding_no_posts_changes_nothing():
    (learner := make()).add(BLANK[:0])
    assert len(learner.query(200)) == 100
