"""Text and names in any script."""

import unicodedata

import pytest
from bs4 import BeautifulSoup
from hypothesis import given
from hypothesis import strategies as st

from dissensus.config.arguments import parse_arguments
from dissensus.data.words import places_before_composing, word_spans

from support.paths import CASES


def decomposed(text):
    return unicodedata.normalize("NFD", text)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("买了3个iPhone很好", "买 了 个 iPhone 很 好"),
        ("コーヒーが好き", "コ ー ヒ ー が 好 き"),
        ("เขาไม่ดี", "เขา ไม่ ดี"),
        ("看http://t.cn/x1你好", "看 你 好"),
        ("it's #fine, नमस्ते", "it's #fine नमस्ते"),
    ],
)
def test_a_word_is_smaller_than_a_sentence(text, words):
    assert [text[start:end] for start, end in word_spans(text)] == words.split()


def test_the_insult_leans_most_in_chinese(cli, train, tmp_path):
    run = train("task=disagreement", "model=tfidf", f"data.path={CASES / 'chinese.csv'}")
    cli("explain", run.folder, CASES / "chinese_new.csv", "--out", tmp_path / "why.html")
    page = BeautifulSoup((tmp_path / "why.html").read_bytes(), "html.parser")
    words = sorted(page.select(".text [title]"), key=lambda word: -float(word["title"]))
    assert {word.text for word in words[:2]} == set("笨蛋")


def test_composed_and_decomposed_text_teach_and_score_the_same(train, tmp_path):
    words = ["أنت مخطئ", "très élégant", "がっこう 한국"]
    rows = [f"{words[n % 3]} {n},{who},{n % 3}" for n in range(60) for who in "ab"]
    (tmp_path / "votes.csv").write_bytes(
        decomposed("\n".join(["text,rater,label", *rows])).encode()
    )
    model = train("task=hard_label", "model=tfidf", f"data.path={tmp_path / 'votes.csv'}").model
    assert model.predict(words) == model.predict(map(decomposed, words))
    assert "élégant" in model.estimator.grams.vectorisers[0].vocabulary_


def test_a_scorers_words_lie_in_the_text_as_it_was_given(trained):
    text = decomposed("très élégant you")
    [prediction] = trained("task=disagreement", "model=constituents").model.predict([text])
    assert [text[word.start : word.end] for word in prediction.words] == text.split()


def test_a_scorers_page_shades_whole_words_of_a_decomposed_text(trained, cli, tmp_path):
    (tmp_path / "new.txt").write_bytes(decomposed("très élégant you").encode())
    run = trained("task=disagreement", "model=constituents")
    cli("explain", run.folder, tmp_path / "new.txt", "--out", tmp_path / "why.html")
    page = BeautifulSoup((tmp_path / "why.html").read_bytes(), "html.parser")
    shaded = [word.text for word in page.select(".text [title]")]
    assert shaded == decomposed("très élégant you").split()


@given(st.text("ae \n\u0301\u0323\u0654\u0627\u1100\u1161\u11a8\u304b\u3099\u0958\u212b"))
def test_a_word_of_the_composed_text_is_found_in_the_original(text):
    whole, places = unicodedata.normalize("NFC", text), places_before_composing(text)
    assert len(places) == len(whole) + 1
    assert places == sorted(places) and places[-1] == len(text)


@pytest.mark.parametrize(
    ("argument", "value"),
    [
        ("data.columns.text=نص التعليق", "نص التعليق"),
        ("data.columns.text=[问,答]", ["问", "答"]),
        ("data.columns.label=Rude (y/n), really?", "Rude (y/n), really?"),
        ("aux=[情感,émotion]", ["情感", "émotion"]),
        ("task=情感", "情感"),
        ("data.path=a${b}/v.csv", "a${b}/v.csv"),
    ],
)
def test_a_name_is_taken_as_typed(argument, value):
    assert parse_arguments([argument]).jobs == [{argument.partition("=")[0]: value}]


def test_a_path_with_a_dollar_and_columns_in_chinese_train(train, tmp_path):
    folder = tmp_path / "a${b}"
    folder.mkdir()
    rows = [f"text {n},{who},{n % 2},{n % 3}" for n in range(40) for who in "ab"]
    (folder / "v.csv").write_bytes("\n".join(["文本,人,标签,情感", *rows]).encode())
    columns = ["data.columns.text=文本", "data.columns.annotator=人", "data.columns.label=标签"]
    paths = [f"data.path={folder / 'v.csv'}", f"out={folder}"]
    run = train("task=hard_label", "aux=[情感]", "heads.情感.column=情感", *columns, *paths)
    assert run.folder.parent == folder and "情感" in run.info()["settings"]["heads"]
