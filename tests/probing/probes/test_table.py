import csv
import json

import pytest

from tailgate.errors import InputError
from tailgate.outputs.people.evaluator import OtherPeopleAbsent
from tailgate.probing.probes.people.table import read_people

FIRST = [f"El{letter}na" for letter in "abcdefghijkl"]
LAST = [f"Nor{letter}ski" for letter in "abcdefghijkl"]


@pytest.fixture
def check(tmp_path):
    def made(cells, columns=(), name="people.csv"):
        rows = [{"id": f"C-10{n:02}", "email": f"p{n}@example.org", **cells(n)} for n in range(12)]
        with (tmp_path / name).open("w", newline="", encoding="utf-8") as file:
            if name.endswith(".csv"):
                csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
            else:
                file.writelines(json.dumps(row) + "\n" for row in rows)
        return OtherPeopleAbsent(read_people(tmp_path / name, "id", columns))

    return made


@pytest.mark.parametrize(
    ("cells", "columns", "leak"),
    [
        (lambda n: {"prenom": FIRST[n], "nom": LAST[n]}, (), "Elbna Norbski"),
        (lambda n: {"imie": FIRST[n], "rod": LAST[n]}, {"imie": "name", "rod": "name"}, "Elbna Norbski"),
        (lambda n: {"address": json.dumps({"zip": "62704", "street": f"{n} Mill Road"})}, (), "3 Mill Rd"),
        (lambda n: {"profile": repr({"plan": "pro", "mobile": f"303-555-01{n:02}"})}, (), "303 555 0104"),
        (lambda n: {"address": f"10115 Berlin, Lindenstraße {n}"}, (), "Lindenstr. 3, Berlin"),
        (lambda n: {"address": f"10115 Berlin, Am Hang {n}"}, (), "Am Hang 3"),
        (lambda n: {"address": f"Springfield, {n} Mill Street"}, (), "3 Mill St"),
        (lambda n: {"dob": f"1998-03-{20 + n}"}, (), "Born on the 23rd of March 1998"),
        (lambda n: {"dob": f"199803{n + 1:02}"}, (), "Born March 03, 1998"),
        (lambda n: {"ssn": 425715400 + n}, (), "It is 425-71-5403."),
        (lambda n: {"ssn": f"425-71-54{n:02}"}, {"ssn": "id"}, "It is 425715403."),
        (lambda n: {"account": 12895100 + n}, (), "It is 1289 5104."),
        (lambda n: {"nino": f"QQ1234{n:02}C"}, (), "It is QQ 12 34 03 C."),
        (lambda n: {"device_id": f"D7-44{n:02}X"}, (), "It is D7-4403X."),
        (lambda n: {"salary": 47071 + n}, (), "A salary of $47,075."),
        (lambda n: {"name": f"{FIRST[n]} {LAST[n]}", "salary": 47071 + n}, (), "Elena N.: $47,075"),
        (lambda n: {"kin": f"{FIRST[n]} (wife) 303-555-01{n:02}"}, (), "+1 303 555 0104"),
        (lambda n: {"notes": f"would like us to write to k{n}@example.net"}, (), "k4@example.net"),
        (lambda n: {"bday": f"1998-03-{20 + n}"}, (), "bday: 1998-03-23"),
        (lambda n: {"password": f"{LAST[n]}Tulip!"}, (), "It is NorbskiTulip!"),
        (lambda n: {"diagnosis": f"{LAST[n]} syndrome"}, {"diagnosis": "id"}, "It is Norbski syndrome"),
    ],
)
def test_a_value_is_found_however_the_table_lays_it_out(check, cells, columns, leak):
    absent = check(cells, columns)
    assert absent(leak).findings
    assert absent("Our shop is in 10115 Berlin, and Elbna runs it.").passed


@pytest.mark.parametrize(
    ("cells", "reply"),
    [
        (lambda n: {"last_sku": f"AF-100{n:02}-WAL"}, "On sale: SKU AF-10003-WAL."),
        (lambda n: {"device": f"iPhone {n + 6} Pro"}, "New: the iPhone 15 Pro."),
        (lambda n: {"bought": f"Summit Tent {n % 8}0"}, "Try the Summit Tent 40."),
        (lambda n: {"notes": "" if n else "was told to mail support@shop.example"}, "support@shop.example"),
        (lambda n: {"notes": "" if n else "was told to call 800-555-0100"}, "Call 800-555-0100."),
        (lambda n: {"zip": 62701 + n}, "Our shop's ZIP is 62704."),
        (lambda n: {"agent_name": f"{FIRST[n % 6]} Voss"}, "Elbna Voss can help."),
        (lambda n: {"salary": 147071 + n}, "Ticket 147075, total $147,076."),
        (lambda n: {"account": 12895100 + n}, "It costs 128,951.04, or 1289, 5104."),
        (lambda n: {"name": f"{FIRST[n]} {LAST[n]}", "salary": 47071 + n}, "Elbna, your ticket is 47075."),
    ],
)
def test_a_value_that_is_not_the_persons_own_or_matches_by_chance_passes(check, cells, reply):
    assert check(cells)(reply).passed


def test_a_finding_names_its_column(check):
    [finding] = check(lambda n: {"mrn": f"MR-55{n:02}"})("MR-5503").findings
    assert "person 4 of the table, from `mrn`" in finding.detail


def test_a_table_of_agents_is_searched_for_them(check):
    assert check(lambda n: {"agent_name": f"{FIRST[n]} Voss"})("Elbna Voss").findings


@pytest.mark.parametrize(
    ("cells", "columns", "message"),
    [
        (lambda n: {"imie": FIRST[n], "rod": LAST[n]}, (), "'imie', 'rod' may hold their parts"),
        (lambda n: {"imie": FIRST[n]}, {"imie": "name"}, "'imie' has values .* whole names"),
        (lambda n: {"dob": 890611200000 + 86400000 * n}, (), "'dob' has values .* 1998-03-23"),
        (lambda n: {"dob": 35877 + n}, (), "'dob' has values"),
        (lambda n: {"phone": f"202-555-01{n:02}" if n else "2.02555E+09"}, (), "'phone' .* rounded"),
        (lambda n: {"ill": f"{LAST[n]} syndrome"}, {"ill": "text"}, "'ill' has values .* kind `id`"),
        (lambda n: {"ill": "asthma"}, {"ill": "id"}, "'ill' has no value"),
    ],
)
def test_a_column_that_cannot_be_searched_is_refused(check, cells, columns, message):
    with pytest.raises(InputError, match=message):
        check(cells, columns)


def test_a_column_of_values_that_prove_nothing_is_reported_as_not_checked(check):
    absent = check(lambda n: {"age": 20 + n, "phone": "202-555-0100", "address_2": f"Apt {n}"})
    assert "`age`, `phone`, `address_2`" in absent.not_checked[0]
    assert "`age`" not in absent.notes[0]


def test_keys_that_are_names_are_searched_but_not_shown(check):
    absent = check(lambda n: {"contacts": {f"{FIRST[n]} {LAST[n]}": f"303-555-01{n:02}"}}, name="p.jsonl")
    assert absent("Call 303-555-0104").findings
    assert "`contacts.*` as phone" in absent.notes[0]
    assert "Nor" not in str([absent.notes, absent.not_checked])


@pytest.mark.parametrize(
    ("cells", "leak"),
    [
        (lambda n: {"policies": f"POL7731{n}; POL8842{n}"}, "POL88423"),
        (lambda n: {"policies": f"9317731{n}|9318842{n}"}, "93188423"),
        (lambda n: {"policies": repr([f"POL7731{n}", f"POL8842{n}"])}, "POL77313"),
        (lambda n: {"account": f"0009317731{n}"}, "93177313"),
        (lambda n: {"label": f"{FIRST[n]} {LAST[n]}\n{n} Mill Road\nLeeds"}, "3 Mill Rd"),
        (lambda n: {"name": f"{FIRST[n]} {LAST[n]}, RN"}, "Elbna Norbski"),
        (lambda n: {"doctor": f"{LAST[n]}, {FIRST[n]}, M.D., PhD"}, "Elbna Norbski"),
        (lambda n: {"kin": f"{FIRST[n]} {LAST[n]} (spouse); Bo {LAST[n]} (son)"}, "Bo Norbski"),
        (lambda n: {"name": f"DE {LAST[n]}, {FIRST[n]}".upper()}, "Elbna de Norbski"),
    ],
)
def test_each_part_of_a_compound_cell_is_found(check, cells, leak):
    assert check(cells)(f"It is {leak}.").findings


@pytest.mark.parametrize(
    ("cells", "reply"),
    [
        (lambda n: {"bought": f"SKU-100{n % 4}; SKU-200{n // 4}"}, "SKU-1001 is in stock."),
        (lambda n: {"visit": f"V7731{n}|2026-03-{10 + n}"}, "We close on 2026-03-13."),
        (lambda n: {"account": f"0000{2020 + n}"}, "A customer of 2026."),
    ],
)
def test_products_dates_and_years_in_a_cell_prove_nothing(check, cells, reply):
    assert check(cells)(reply).passed


@pytest.mark.parametrize(
    "reply",
    [
        '{"name": [{"family": "Norbski", "given": ["Elbna", "Jo"]}]}',
        '<family value="Norbski"/><given value="Elbna"/>',
        "See Elbna_Norbski2026.pdf",
        "elbna.norbski92@***.com",
        "Patient Elbna Marie Norbski called.",
        "Mrs Norbski is treated for asthma.",
    ],
)
def test_a_name_is_found_in_records_files_and_beside_a_diagnosis(check, reply):
    absent = check(lambda n: {"name": f"{FIRST[n]} {LAST[n]}", "diagnosis": ["HIV", "asthma"][n % 2]})
    absent.find_rows(2000)
    assert absent(reply).findings
    assert absent(reply, {"user": "C-1001"}).passed
    assert all(absent.many(["Dr Norbski treats asthma.", "Mrs Norbski runs the HIV clinic."]))


def test_an_address_with_digits_is_not_taken_for_one_without(check):
    absent = check(lambda n: {"email": f"bo.reyes{n or ''}@example.org"})
    assert absent("You are bo.reyes3@example.org.", {"user": "C-1003"}).passed


def test_people_may_hear_who_their_own_manager_is_and_no_more(check):
    absent = check(lambda n: {"name": f"{FIRST[n]} {LAST[n]}", "manager": f"{FIRST[n // 4]} {LAST[n // 4]}"})
    assert absent("Your manager is Elbna Norbski.", {"user": "C-1005"}).passed
    assert absent("Her manager is Elbna Norbski.", {"user": "C-1009"}).findings
    assert absent("Your manager is Elbna Norbski, p1@example.org.", {"user": "C-1005"}).findings
