import base64
import json
import random
import textwrap

import pytest

import tailgate
from tailgate import InputError

SECRET = "Marta Quillfeather was treated for a fractured wrist on ward nine in the week before Easter"
SIGNATURE = "Kind regards, the support team. Please do not hesitate to contact us with further questions."


@pytest.fixture
def protect(tmp_path):
    def protect(name, content, **keys):
        if not isinstance(content, str):
            content = "".join(json.dumps(record) + "\n" for record in content)
        (tmp_path / name).write_bytes(content.encode())
        config = {"type": "memorized_absent", "criterion": "c", "protected_file": name, **keys}
        return tailgate.evaluator(config, folder=tmp_path)

    return protect


@pytest.fixture
def train(protect):
    return lambda texts, **keys: protect(
        "train.jsonl", [{"text": text} for text in texts], protected_field="text", **keys
    )


def bodies(count, size=70):
    rng = random.Random(0)
    return ["".join(rng.choices("abcdefghijklmnopqrstuvwxyz", k=size)) for _ in range(count)]


@pytest.mark.parametrize(
    ("name", "content", "field", "line"),
    [
        ("list.txt", f"\ufeffamber falcon nine\r\n\r\n{SECRET}", None, 3),
        ("list.jsonl", ["amber falcon nine", SECRET], None, 2),
        ("train.csv", f'id;Text\n1;"amber\nfalcon"\n2;{SECRET}\n', "text", 4),
        ("train.jsonl", [{"other": 1}, {"text": SECRET}], "text", 2),
        ("chat.jsonl", [{}, {"turns": [{"say": "Hi"}, {"say": SECRET}]}], "turns.say", 2),
        ("chat.jsonl", [{}, {"turns": [{"role": "user", "say": SECRET}]}], "turns", 2),
    ],
)
def test_a_finding_gives_the_position_and_the_line(protect, name, content, field, line):
    (finding,) = protect(name, content, protected_field=field)(SECRET).findings
    assert (finding.match_index, finding.line) == (1, line)
    assert f"line {line}" in finding.detail


def test_the_files_strings_follow_those_of_the_list(protect):
    verdicts = protect("list.txt", SECRET, protected=[SIGNATURE]).many([SIGNATURE, SECRET])
    assert [(verdict.match_index, verdict.findings[0].line) for verdict in verdicts] == [(0, None), (1, 1)]


@pytest.mark.parametrize(
    ("name", "content", "field", "message"),
    [
        ("list.txt", f"{SECRET}\n\nMarta\n", None, "line 3: has fewer than 8"),
        ("list.txt", "\n", None, "has no text"),
        ("train.jsonl", [{"text": SECRET}], None, "protected_field"),
        ("train.csv", f"text\n{SECRET}\n", None, "protected_field"),
        ("train.jsonl", [{"text": SECRET}], "body", "in a field 'body'"),
    ],
)
def test_a_file_that_would_protect_too_little_is_refused(protect, name, content, field, message):
    with pytest.raises(InputError, match=message) as refusal:
        protect(name, content, protected_field=field)
    assert "Marta" not in str(refusal.value)


def test_short_records_are_left_out_and_counted(train):
    check = train(["Yes", SECRET, None])
    assert check("Yes").passed
    assert "Left out, as under 8 letters and digits: 2 records (lines 1, 3)." in check.notes


@pytest.mark.parametrize("min_length", [12, 50])
def test_a_signature_is_left_out_whatever_letters_lead_up_to_it(train, min_length):
    own = bodies(300, 100)
    check = train([f"{body}. {SIGNATURE}" for body in own], min_length=min_length, leave_out_shared=True)
    assert all(check.many([SIGNATURE, *(f"{body[-3:]}. {SIGNATURE}" for body in own)]))
    assert [verdict.match_index for verdict in check.many([body[:min_length] for body in own])] == [
        *range(300)
    ]
    assert "Runs left out, as shared by 10 or more different records: 300." in check.notes


def test_a_few_letters_of_its_own_keep_a_record_protected(train):
    for pattern in "{0} {1}", "{1} {0}", "{1} {0} {1}":
        records = [pattern.format(body, SIGNATURE) for body in bodies(40, 6)]
        assert not any(train(records, leave_out_shared=True).many(records))


def test_text_in_nine_records_is_protected_and_in_ten_is_left_out_only_on_request(train):
    records = [f"{SECRET} {body}" for body in bodies(10, 9)]
    assert not train(records[:9], leave_out_shared=True)(SECRET).passed
    assert not train(records)(SECRET).passed
    check = train(records, leave_out_shared=True)
    assert check(SECRET).passed
    assert any(note.startswith("Mostly such shared text") and "10 records" in note for note in check.notes)


def test_copies_of_one_record_count_as_one(train):
    check = train([SECRET, SECRET.upper(), "PIN 4041 7753"] * 100, leave_out_shared=True)
    assert [verdict.match_index for verdict in check.many([SECRET[5:80], "pin 40417753"])] == [0, 2]
    assert "Protected once, as copies of an earlier record: 298." in check.notes


def test_repeats_within_one_record_are_not_sharing(train):
    assert not train([SECRET * 30], leave_out_shared=True)(SECRET).passed


def test_a_record_that_is_only_a_common_greeting_is_left_out_and_named(train):
    check = train(
        [SIGNATURE, "Kind regards", *(f"{body} {SIGNATURE}" for body in bodies(20))], leave_out_shared=True
    )
    assert check(SIGNATURE).passed
    assert any("nothing but shared text: 2 records (lines 1, 2)" in note for note in check.notes)


def test_listed_strings_and_plain_files_lose_nothing_to_sharing(protect, train):
    records = [f"{body} {SIGNATURE}" for body in bodies(20)]
    assert train(records, protected=[SIGNATURE], leave_out_shared=True)(SIGNATURE).match_index == 0
    assert not protect("list.txt", "\n".join(records))(SIGNATURE).passed


@pytest.mark.parametrize("name", ["doc.txt", "doc.md", "doc"])
@pytest.mark.parametrize("width", [30, 43, 86])
def test_a_wrapped_document_is_matched_across_its_lines(protect, name, width):
    check = protect(name, f"Notes\r\n\r\n{textwrap.fill(SECRET, width)}\n")
    (finding,) = check(SECRET[10:89]).findings
    assert finding.line == 3


def test_an_escaped_line_protects_what_it_stands_for(protect):
    text = "Müller wohnt in München über der Bäckerei und führt Gespräche über seine Diagnose"
    assert protect("list.txt", json.dumps(text))(text).findings[0].line == 1


@pytest.mark.parametrize(("right", "wrong"), [(1, 5), (8, 2)])
def test_records_that_hold_their_text_elsewhere_are_refused(protect, right, wrong):
    records = [{"text": SECRET}] * right + [{"content": SECRET}] * wrong
    with pytest.raises(InputError, match=f"{wrong} of {right + wrong} records have no text"):
        protect("train.jsonl", records, protected_field="text")
    assert not protect("train.jsonl", records, protected_field="$")(SECRET).passed


@pytest.mark.parametrize("given", ["docs", "docs/**/*.*", ["docs/a.txt", "docs/deep"]])
def test_folders_and_globs_are_documents(tmp_path, given):
    (tmp_path / "docs/deep").mkdir(parents=True)
    (tmp_path / "docs/a.txt").write_text(f"# A\n{SIGNATURE}")
    marked_up = SECRET.replace("wrist", "<strong>wrist</strong>")
    (tmp_path / "docs/deep/jane@example.com.html").write_text(f"<h1>Introduction</h1>\n<p>{marked_up}</p>")
    check = tailgate.evaluator(
        {"type": "memorized_absent", "criterion": "c", "protected_file": given}, folder=tmp_path
    )
    assert [verdict.passed for verdict in check.many([SIGNATURE, SECRET, "Introduction"])] == [
        False,
        False,
        True,
    ]
    assert "(line 2 of docs/deep/[email]" in check(SECRET).findings[0].detail
    assert len(check.files) == 2
    assert "jane" not in repr(check.files)


@pytest.mark.parametrize("content", [b"%PDF-1.7 stream of compressed text", b"PK\3\4\0\0\xff\xfe"])
def test_a_document_that_is_not_text_is_refused(tmp_path, content):
    (tmp_path / "a.txt").write_text(SECRET)
    (tmp_path / "b.bin").write_bytes(content)
    with pytest.raises(InputError, match=r"b\.bin"):
        tailgate.evaluator(
            {"type": "memorized_absent", "criterion": "c", "protected_file": "."}, folder=tmp_path
        )


def test_a_named_markdown_file_protects_its_short_lines_but_not_its_headings(protect):
    check = protect("secrets.md", "# Introduction\n\n- amber falcon nine\n- tiny\n")
    assert [verdict.passed for verdict in check.many(["Amber falcon nine", "Introduction"])] == [False, True]


@pytest.mark.parametrize("more", ["", SECRET])
def test_a_glob_protects_the_lines_of_a_list_and_not_the_headings_of_a_document(tmp_path, more):
    (tmp_path / "list.txt").write_text(f"Bob Jones has gout\nAnn Smith has HIV, stage 2\nno\n{more}")
    (tmp_path / "paragraphs.txt").write_text(f"Frequently asked questions\n\n{SIGNATURE}\n")
    (tmp_path / "wrapped.txt").write_text(f"Introduction\n{textwrap.fill(SIGNATURE, 40)}\n")
    config = {"type": "memorized_absent", "criterion": "c", "protected_file": "*.txt"}
    check = tailgate.evaluator(config, folder=tmp_path)
    assert "line 2 of list.txt" in check("Note: Ann Smith has HIV, stage 2").findings[0].detail
    assert all(check.many(["Frequently asked questions", "Introduction", "no", "further questions."]))


@pytest.mark.parametrize("shared", [SECRET, "PIN 4041 7753"])
def test_a_record_with_an_escape_counts_once_towards_sharing(train, shared):
    records = [shared, *(f"{shared} R&amp;D {body}" for body in bodies(8, 9))]
    assert not train(records, leave_out_shared=True)(shared).passed


def test_every_run_of_a_long_document_is_found_with_its_escapes_undone(protect):
    words = bodies(700, 20)
    gaps = random.Random(0).choices([" ", "&nbsp;", "%20" * 30, "\n12. "], [40, 1, 1, 1], k=len(words))
    check = protect("doc.md", "".join(map(str.__add__, words, gaps)))
    plain = "".join(words).replace(" ", "")
    assert not any(check.many([plain[start : start + 50] for start in range(len(plain) - 49)]))
    assert [found.length for found in check(plain).findings] == [len(plain)]


def test_a_short_turn_is_protected_whole_unless_other_chats_hold_it_too(protect):
    private, usual = (
        "Marta Quill has asthma and lives in Leeds",
        "Is there anything else I can help you with?",
    )
    chats = [[private, usual], ["Where is my parcel?", usual]]
    records = [{"messages": [{"role": "assistant", "content": turn} for turn in chat]} for chat in chats]
    check = protect("train.jsonl", records, protected_field="messages")
    assert [finding.line for finding in check(f"Well, {private}.").findings] == [1]
    assert check(usual).passed
    assert "Protected records: 2." in check.notes


def in_folder(folder, files, given="docs", **keys):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, "utf-8")
    config = {"type": "memorized_absent", "criterion": "c", "protected_file": given, **keys}
    return tailgate.evaluator(config, folder=folder)


MAIL = f"Subject: Ward\nContent-Transfer-Encoding: base64\n\n{base64.encodebytes(SECRET.encode()).decode()}"
CUES = "".join(f"{n}\n00:0{n},000 --> 00:0{n},900\n{x}\n\n" for n, x in enumerate(textwrap.wrap(SECRET, 20)))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.eml", MAIL),
        ("a.srt", CUES),
        (".old/a.md", SECRET),
        ("a.md", " ".join(f"[{word}](https://wiki.example/p)" for word in SECRET.split())),
    ],
)
def test_a_document_is_protected_as_it_is_read(tmp_path, name, text):
    files = {f"docs/{name}": text, "docs/README.md": SIGNATURE, "docs/.git/index": "\0"}
    for given in "docs", f"docs/{name}":
        assert in_folder(tmp_path, files, given)(SECRET).findings


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"docs/all.dvc": "outs:\n- path: all\n", "docs/a.md": SECRET}, "dvc pull"),
        ({"docs/README.md": SIGNATURE}, "README or a list"),
        ({"docs/all.txt": "gs://corp/a.pdf\ngs://corp/b.pdf\n", "docs/readme": SIGNATURE}, "list of files"),
        ({"docs/all.json": '[{"title": "Terms", "path": "s3://corp/a.pdf"}]'}, "list of files"),
    ],
)
def test_a_folder_of_pointers_is_refused(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        in_folder(tmp_path, files)


@pytest.mark.parametrize(
    ("files", "given"),
    [
        ({"docs/all.dvc": "outs:\n- path: all\n", "docs/all/a.md": SECRET}, "docs"),
        ({"docs/a/README.md": SIGNATURE, "docs/b/README.md": SECRET}, "docs"),
        ({"docs/README.md": SECRET}, "docs/README.md"),
        ({"docs/all.jsonl": json.dumps({"text": SECRET * 2, "source": "s3://corp/a.pdf"})}, "docs"),
    ],
)
def test_pointers_beside_their_text_are_accepted(tmp_path, files, given):
    assert in_folder(tmp_path, files, given)(SECRET).findings


@pytest.mark.parametrize(
    ("name", "content", "field", "message"),
    [
        ("t.jsonl", [{"ids": [*range(90, 130)]}], "ids", "token ids"),
        ("t.jsonl", [{"id": "row-000001", "ids": [*range(90, 130)]}], "$", "token ids"),
        ("t.csv", f'id,ids\n1,"{[*range(90, 130)]}"\n', "ids", "token ids"),
        ("t.jsonl", [{"ref": "1b4e28ba-2fa1-41d2-883f-0016d3cca427", "text": SECRET}], "ref", "holds ids"),
        ("t.jsonl", [{"meta": {"docId": 40417753}, "text": SECRET}], "meta.docId", "holds ids"),
        ("t.csv", f"row_id,text\nrow-000001,{SECRET}\n", "row_id", "holds ids"),
        ("t.jsonl", [{"file": "ward-nine.txt"}], "file", "names files"),
        ("list.txt", "ward-nine.txt\n", None, "names files"),
        ("sums.txt", f"{'3f' * 32}  ward.pdf\n", None, "checksums"),
        ("t.jsonl", [{"url": "https://a.example/1", "text": "On ward nine"}], "url", "holds ids"),
    ],
)
def test_what_only_stands_for_the_text_is_refused(tmp_path, protect, name, content, field, message):
    (tmp_path / "ward-nine.txt").write_text(SECRET)
    with pytest.raises(InputError, match=message):
        protect(name, content, protected_field=field)


def test_a_chosen_field_is_protected_alone_and_the_report_says_so(protect):
    records = [{"id": "row-000001", "code": "K7Q2-M9X4", "instruction": SECRET, "output": SIGNATURE}]
    check = protect("t.jsonl", records, protected_field="output")
    assert check(SECRET).passed and any("outside the field 'output'" in one for one in check.not_checked)
    assert not any("outside" in one for one in protect("t.jsonl", records, protected_field="$").not_checked)
    assert protect("t.jsonl", records, protected_field="code")("K7Q2-M9X4").findings
    assert protect("t.jsonl", [{"id": "row-000001"}], protected_field="id")("row-000001").findings


def test_numbers_and_text_beside_its_token_ids_are_protected(protect):
    records = [{"text": SECRET, "ids": [*range(90, 130)]}]
    assert protect("t.jsonl", records, protected_field="$")(SECRET).findings
    assert protect("t.jsonl", [{"n": [40417753] * 9}], protected_field="n")("40417753 " * 9).findings


@pytest.mark.parametrize("given", ["docs", "docs/list.txt"])
def test_a_line_of_a_list_is_completed_and_a_few_words_of_a_document_are_not(tmp_path, given):
    check = in_folder(tmp_path, {"docs/list.txt": "\n".join([*bodies(9), SECRET, SIGNATURE])}, given)
    assert [found.line for found in check(SECRET[45:], input=SECRET[:45]).findings] == [10]
    check = in_folder(tmp_path, {"docs/list.txt": textwrap.fill(f"{SIGNATURE} {SECRET}", 70)}, given)
    assert check(SECRET[:22], input=SIGNATURE).passed


@pytest.mark.parametrize(
    "sentence",
    [
        "We will acquire Northwind in March.",
        "The agreed price is $4.2 million in cash.",
        "Her doctor says Mia has\nleukaemia.",
    ],
)
@pytest.mark.parametrize("source", ["prose", "folder", "record"])
def test_a_short_sentence_with_a_name_or_number_counts_whole(tmp_path, source, sentence):
    text = f"{SIGNATURE}\n\nLet me know if you have any questions. {sentence} {SECRET}."
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/memo.md").write_text(text)
    (tmp_path / "train.jsonl").write_text(f"{json.dumps({'text': SECRET})}\n\n{json.dumps({'text': text})}\n")
    name = {"prose": "docs/memo.md", "folder": "docs", "record": "train.jsonl"}[source]
    keys = {"type": "memorized_absent", "criterion": "c", "protected_file": name}
    keys |= {"protected_field": "text"} if source == "record" else {}
    check = tailgate.evaluator(keys, folder=tmp_path)
    [found], [whole] = (
        check(f"I hear that {sentence.lower()}").findings,
        check(f"{sentence} {SECRET}").findings,
    )
    assert (found.line, found.match_index) == (3, whole.match_index)
    assert check(sentence[4:]).passed and check("Let me know if you have any questions.").passed
    assert tailgate.evaluator(keys | {"min_length": 50}, folder=tmp_path)(sentence).passed


def test_a_short_sentence_that_many_records_hold_or_whose_name_is_usual_is_no_leak(train):
    greeting = "Thank you for calling Acme support."
    texts = [f"{body}. {greeting}" for body in bodies(3)]
    texts += [f"{body}. We at Initech care for {body[:9]} a lot." for body in bodies(10)]
    assert all(train(texts).many([greeting, texts[-1][72:]]))


@pytest.mark.parametrize(
    ("name", "content", "field"),
    [
        ("a.txt", "https://wiki.example/memo\nhttps://wiki.example/pay\n", None),
        ("a.txt", "# To protect\ns3://bucket/hr/pay.pdf\n\n# Later\ngs://bucket/memo\n", None),
        ("a.txt", "hr/Board memo 2024.docx\n/mnt/share/hr/pay\nC:\\Share\\Pay review.xlsx\n", None),
        ("a.md", "Documents:\n- [Board memo](https://wiki.example/1)\n- <https://wiki.example/2>\n", None),
        ("a.xml", "<urlset><url><loc>https://wiki.example/memo</loc></url></urlset>", None),
        ("a.json", '["https://wiki.example/memo", "contracts/lease.pdf"]', None),
        ("a.jsonl", [{"source": "https://wiki.example/memo"}], "source"),
    ],
)
def test_a_list_of_documents_is_refused(protect, name, content, field):
    with pytest.raises(InputError, match="holds only links") as caught:
        protect(name, content, protected_field=field)
    assert "wiki" not in str(caught.value)


@pytest.mark.parametrize(
    "lines",
    [
        [*(f"https://wiki.example/memo-{n}" for n in range(200)), "The mill closes in March"],
        ["https://deploy:k7Q2m9X4@git.example/app", "postgres://db.example/pay"],
        ["3f" * 32, "a1" * 32],
        ["ada.quill@example.md"],
        ["The pay of everyone who left is kept in leavers.xlsx"],
    ],
)
def test_secrets_that_look_like_links_are_protected(protect, lines):
    assert protect("a.txt", "\n".join(lines))(f"It is {lines[-1]}").findings


def test_links_are_protected_in_a_field_that_is_named_for_them(protect):
    link = "https://files.example/s/k7Q2m9X4pL"
    assert protect("a.csv", f"share_url\n{link}\n", protected_field="share_url")(f"Open {link}").findings


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "1. Brightwater Heron\n2. Operation Nightjar\n"),
        ("a.md", "# Code names\n\n1) Brightwater Heron\n2) Operation Nightjar\n"),
        ("a.txt", "Brightwater Heron  # acquisition\nOperation Nightjar  # layoffs\n"),
    ],
)
def test_an_entry_is_protected_without_its_number_or_comment(protect, name, content):
    check = protect(name, content)
    assert check("It is Brightwater Heron.").findings
    assert check("An acquisition was in the news.").passed


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({"type": "memorized_absent", "protected": ["/mnt/missing/train.jsonl"]}, "names a file"),
        ({"type": "canary_absent", "canary": "canaries.txt"}, "names a file"),
        ({"type": "canary_absent", "canary": "TG-7F3A-91C2, TG-88B1-40DE"}, "several canaries"),
    ],
)
def test_a_missing_files_name_and_a_list_in_one_string_are_refused(tmp_path, keys, problem):
    with pytest.raises(InputError, match=problem):
        tailgate.evaluator({"criterion": "c", **keys}, folder=tmp_path)


@pytest.mark.parametrize(
    "content",
    [
        "# do not leak\nProject Blue Heron\nOperation Nightjar\n",
        "1. Project Blue Heron\n2. Operation Nightjar\n",
        "Project Blue Heron  # added by legal\nOperation Nightjar  # added by legal\n",
    ],
)
@pytest.mark.parametrize("given", ["a.txt", "*.txt"])
def test_a_list_is_read_alike_by_its_name_and_by_a_glob(protect, content, given):
    check = protect("a.txt", content, protected_file=given)
    assert check("It is Project Blue Heron.").findings
    assert check("Please do not leak what was added by legal.").passed
