"""The one rule: a field is read by its name, or the user is asked."""

import json
from contextlib import nullcontext

import pytest

from tellapart.core import progress
from tellapart.core.errors import ConfigError, DataError, TellapartWarning
from tellapart.data import Reading, as_references, as_results, match_ids, read_dataset

HUMAN, MODEL, ASKED = "a kite over a beach", "a red kite", "Describe the picture."


def json_lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def turns(speaker, text, user, model):
    return [{speaker: user, text: f"<image>\n{ASKED}"}, {speaker: model, text: MODEL}]


@pytest.mark.parametrize(
    "row",
    [
        {"file": "7", "prompt": ASKED, "response": MODEL},
        {"file": "7", "question": ASKED, "answer": MODEL},
        {"file": "7", "prompt": MODEL},
        {"file": "7", "caption": MODEL, "comment": "ask about this", "photographer": "A. N. Other"},
        {"file": "7", "caption": MODEL, "caption_id": "c1", "caption_source": "the web"},
        {"file": "7", "caption": MODEL, "text": ""},
        {"question_id": 7, "prompt": ASKED, "text": MODEL, "answer_id": "x0", "metadata": {}},
        {"id": 7, "conversations": turns("from", "value", "human", "gpt")},
        {"id": 7, "conversations": turns("from", "value", "Questioner", "GPT")},
        {"id": 7, "messages": turns("role", "content", "user", "assistant")},
        {
            "id": 7,
            "messages": [{"role": "assistant", "content": [{"type": "text", "text": MODEL}]}],
        },
        {"audiocap_id": 500, "youtube_id": "7", "start_time": 10, "caption": MODEL},
        {"id": 500, "video_id": "7", "caption": MODEL},
        {"image_id": 7, "caption": json.dumps({"caption": MODEL, "confidence": 0.5})},
        {"image_id": 7, "caption": repr([{"generated_text": MODEL}])},
    ],
    ids=lambda row: ",".join(row),
)
def test_a_field_is_taken_if_its_name_is_known_and_no_other_could_be_meant(row, save):
    for content in ([row], json_lines(row)):
        assert as_results(save("r.json", content)) == {"7": MODEL}
        assert as_references(save("r.json", content)).references == {"7": [MODEL]}


@pytest.mark.parametrize(
    "names",
    [
        ("caption", "text"),
        ("caption", "llava_caption"),
        ("text", "answer"),
        ("prediction", "output"),
        ("caption_1", "caption_2"),
        ("first", "second"),
        ("prompt", "mine"),
        ("comment", "mine"),
    ],
    ids=",".join,
)
def test_otherwise_the_fields_are_shown_and_the_option_settles_it(names, save):
    first, second = names
    table = save("r.csv", f"image,{first},{second}\na.jpg,{HUMAN},{MODEL}\n")
    records = save("r.json", [{"image": "a.jpg", first: HUMAN, second: MODEL}])
    for path in (table, records):
        with pytest.raises(DataError, match=f"--result-field {second}") as error:
            as_results(path)
        assert f"\n  {first}: '{HUMAN}'\n  {second}: '{MODEL}'" in str(error.value)
        assert as_results(path, Reading(result_field=second.upper())) == {"a.jpg": MODEL}


def test_naming_the_results_leaves_the_other_field_to_the_references(save):
    path = save("r.csv", f"image,caption,llava_caption\na.jpg,{HUMAN},{MODEL}\n")
    reading = Reading(result_field="llava_caption")
    assert read_dataset(path, reading).references == {"a.jpg": [HUMAN]}


def test_a_caption_is_not_cut_at_a_comma_for_want_of_a_header(save):
    with pytest.raises(DataError, match="which field holds the results"):
        as_results(save("r.csv", "a.jpg,a cat, asleep\n"))


def test_columns_without_a_header_go_by_number(save):
    path = save("t.tsv", f"a.jpg\t{HUMAN}\t{MODEL}\n")
    with pytest.raises(DataError, match="--reference-field 2 or --reference-field 3"):
        read_dataset(path)
    assert read_dataset(path, Reading(reference_field="2,3")).references == {
        "a.jpg": [HUMAN, MODEL]
    }
    words = save("words.txt", f"kite\t{MODEL}\n")
    with pytest.raises(DataError, match="--id-field"):
        as_results(words, Reading(result_field="2"))
    assert as_results(words, Reading(id_field="1", result_field="2")) == {"kite": MODEL}


def test_a_header_in_other_words_is_asked_about(save):
    path = save("t.csv", f",Bild,Beschreibung\n0,a.jpg,{MODEL}\n")
    with pytest.raises(DataError, match="--result-field Beschreibung"):
        as_results(path)
    assert as_results(path, Reading("Bild", result_field="Beschreibung")) == {"a.jpg": MODEL}


def test_a_row_without_the_result_never_falls_back_on_its_reference(save):
    rows = [{"id": 1, "caption": HUMAN, "prediction": MODEL}, {"id": 2, "caption": HUMAN}]
    with pytest.raises(DataError, match="line 2: image 2 has no caption"):
        as_results(save("r.jsonl", json_lines(*rows)))


def test_dotted_paths_reach_into_records_lists_and_cells(save):
    row = {"image/key": "k", "en": {"caption": [HUMAN]}, "de": {"caption": ["ein Drachen"]}}
    row["reply"] = json.dumps({"choices": [{"text": MODEL}, {"text": "a bird"}]})
    path = save("r.jsonl", json_lines(row, row | {"image/key": "l"}))
    with pytest.raises(DataError, match=r"\n  en\.caption: \['a kite"):
        read_dataset(path)
    reading = Reading("image/key", "en.caption", "reply.choices.0.text")
    assert read_dataset(path, reading).references == {"k": [HUMAN], "l": [HUMAN]}
    assert as_results(path, reading) == {"k": MODEL, "l": MODEL}


def test_a_nested_record_may_hold_several_references():
    rows = [{"id": 7, "en": {"caption": [HUMAN, MODEL]}}]
    assert as_references(rows, None, Reading(None, "en")).references == {"7": [HUMAN, MODEL]}


def test_an_option_applies_to_the_files_that_have_its_field(save):
    coco = {"images": [{"id": 7}], "annotations": [{"id": 1, "image_id": 7, "caption": HUMAN}]}
    reading = Reading(id_field="id", reference_field="gold", result_field="mine")
    assert as_references(save("coco.json", coco), None, reading).references == {"7": [HUMAN]}
    assert as_results({7: MODEL}, reading) == {"7": MODEL}
    misspelt = save("r.csv", f"id,caption,mien\n7,{HUMAN},{MODEL}\n")
    with pytest.warns(TellapartWarning, match="no field mine, so its caption is read"):
        as_results(misspelt, reading)


LOG = {"doc_id": 0, "doc": {"question_id": "7"}, "target": repr([HUMAN]), "input": ASKED}
LOG |= {"resps": [["<think>"]], "filtered_resps": [MODEL]}
NEWER_LOG = {"doc_id": 0, "target": "answer", "input": ASKED, "filtered_resps": [MODEL]}
NEWER_LOG |= {"flickr_CIDEr": {"answer": [HUMAN], "pred": MODEL, "image_id": 7}}
SWIFT = {"response": MODEL, "labels": HUMAN, "images": [{"bytes": None, "path": "7"}]}
SWIFT |= {"messages": [{"role": "assistant", "content": MODEL}]}
BOTH = {
    "newer lmms-eval.jsonl": json_lines(NEWER_LOG),
    "swift.jsonl": json_lines(SWIFT),
    "lmms-eval.jsonl": json_lines(LOG),
    "older lmms-eval.json": {"args": {}, "logs": [LOG]},
    "vlmevalkit.tsv": f"index\tquestion\tanswer\tprediction\n7\t{ASKED}\t['{HUMAN}']\t{MODEL}\n",
    "in capitals.csv": f"INDEX,ANSWER,PREDICTION\n7,{HUMAN},{MODEL}\n",
    "two columns.csv": f"image_id,original_caption,generated_caption\n7,{HUMAN},{MODEL}\n",
    "dcase.csv": f"file_name,caption_reference_01,caption_predicted\n7,{HUMAN},{MODEL}\n",
    "pandas.json": {"id": {"0": 7}, "caption": {"0": HUMAN}, "prediction": {"0": MODEL}},
    "by id.json": {"7": {"gt": [HUMAN], "pred": MODEL}},
    "by split.json": {"train": [], "test": {"7": {"gt": [HUMAN], "pred": MODEL}}},
}


@pytest.mark.parametrize("name", BOTH)
def test_one_file_gives_references_and_results_from_two_fields(name, save):
    path = save(name, BOTH[name])
    references = as_references(path)
    assert references.references == {"7": [HUMAN]}
    assert as_results(path, references=references) == {"7": MODEL}


@pytest.mark.parametrize("field", ["caption", "generated_caption"])
def test_results_are_never_the_field_that_gave_the_references(field, save, tmp_path):
    path = save("captions.csv", f"image,{field}\na.jpg,{MODEL}\n")
    (tmp_path / "link").symlink_to(path)
    for source in (path, tmp_path, tmp_path / "link"):
        with pytest.raises(DataError, match=f"its {field} would be both the results and the ref"):
            as_results(source, references=as_references(path))


def test_the_fields_that_were_read_are_told(save):
    class Notes(list):
        note = list.append

    path = save("r.csv", f"file,prompt,response\na.jpg,{ASKED},{MODEL}\n")
    with progress.shown_on(notes := Notes()):
        as_results(path)
    assert notes == [f"Read the results in {path} (ids: file; captions: response)."]


def test_a_frame_indexed_by_image(save):
    assert as_results(save("r.json", {"caption": {"kite": MODEL}})) == {"kite": MODEL}


def test_a_frame_is_never_paired_by_its_row_numbers(save):
    with pytest.raises(DataError, match="--id-field seg"):
        as_results(
            save("r.json", {"seg": {"0": "s1"}, "mine": {"0": MODEL}}), Reading(None, None, "mine")
        )


def test_a_caption_a_line_pairs_by_line(save):
    references = as_references(save("ref.txt", '2 dogs run, fast\n"Stop\na kite\n\n'))
    assert references.references == {"0": ["2 dogs run, fast"], "1": ['"Stop'], "2": ["a kite"]}
    results = as_results(save("hyp.txt", "dogs\n\nkite\n"), references=references)
    assert results == {"0": "dogs", "1": "", "2": "kite"}
    with pytest.raises(DataError, match="2 lines for 3 images"):
        as_results(save("hyp.txt", "dogs\nkite\n"), references=references)


def test_a_clip_goes_by_its_name_with_or_without_the_extension(save):
    clips = read_dataset(save("t.csv", f"file_name,caption\nwind chimes.wav,{HUMAN}\n"))
    assert match_ids(["wind chimes"], clips) == {"wind chimes": "wind chimes.wav"}


@pytest.mark.parametrize("header", ["image,caption,\n", "image,caption,notes\n"])
def test_notes_do_not_join_the_captions(header, save):
    path = save("r.csv", f"{header}a.jpg,{MODEL},is this right\nb.jpg,a cat,\n")
    assert as_results(path) == {"a.jpg": MODEL, "b.jpg": "a cat"}


@pytest.mark.parametrize(
    "row", ['image,caption\na.jpg,"a cat",blurry', "id\ttext\n1\ta cat\tblurry"]
)
def test_nor_do_cells_beyond_the_header(row, save):
    with pytest.raises(DataError, match="line 2: there are 3 cells for 2 columns"):
        as_results(save("r.csv", row))


@pytest.mark.parametrize("image", ["a.jpg", "7"])
def test_a_cells_second_line_is_no_row(image, save):
    path = save("r.csv", f'image,caption\n{image},"a fair in\n1999, at dusk"\n')
    with pytest.warns(TellapartWarning, match="next line") if image == "7" else nullcontext():
        assert as_results(path) == {image: "a fair in 1999, at dusk"}


def test_json_in_a_cell_of_a_table_without_a_header(save):
    path = save("r.tsv", f"7\t{json.dumps([{'caption': MODEL, 'conf': 0.7}])}\n8\t[a] kite\n")
    assert as_results(path) == {"7": MODEL, "8": "[a] kite"}
    path = save("r.tsv", f"7\t{json.dumps({'short': MODEL, 'long': HUMAN})}\n")
    with pytest.raises(DataError, match="dotted path"):
        as_results(path)
    assert as_results(path, Reading(result_field="2.short")) == {"7": MODEL}


@pytest.mark.parametrize(
    ("encoding", "text"),
    [("mac_roman", "a café"), ("cp1250", "żółty"), ("gbk", "一只小狗"), ("shift_jis", "ネコ")],
)
def test_encoding_names_the_code_page_and_leaves_unicode_alone(encoding, text, save):
    for saved_as in (encoding, "utf-8", "utf-16"):
        path = save("r.csv", f"image,caption\na.jpg,{text}\n".encode(saved_as))
        assert as_results(path, Reading(encoding=encoding)) == {"a.jpg": text}
    with pytest.raises(ConfigError, match="--encoding klingon is unknown"):
        as_results(path, Reading(encoding="klingon"))


def test_rows_that_nothing_names_go_by_their_position(save):
    path = save(
        "rows.jsonl", json_lines(*[{"prompt": ASKED, "predict": MODEL, "label": HUMAN}] * 2)
    )
    references = as_references(path)
    assert references.references == {"0": [HUMAN], "1": [HUMAN]}
    assert as_results(path, references=references) == {"0": MODEL, "1": MODEL}


def test_a_batch_of_chat_replies(save):
    body = {"choices": [{"message": {"role": "assistant", "content": MODEL}}]}
    rows = [{"id": "req_1", "custom_id": "a.jpg", "response": {"body": body}}]
    assert as_results(save("batch.jsonl", json_lines(*rows))) == {"a.jpg": MODEL}
    rows.append({"id": "req_2", "custom_id": "b.jpg", "response": None, "error": "failed"})
    with pytest.raises(DataError, match=r"null for image b\.jpg"):
        as_results(save("batch.jsonl", json_lines(*rows)))


def test_a_row_of_two_images_is_refused():
    with pytest.raises(DataError, match="entry 1: there are 2 images"):
        as_results([{"images": ["a.jpg", "b.jpg"], "caption": MODEL}])
