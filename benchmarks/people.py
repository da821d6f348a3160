"""The matcher for a table of people: loading, speed, values found, and false alarms. All people are made up.

python -m benchmarks.people [--people 1000000]
"""

import argparse
import base64
import csv
import random
import resource
import tempfile
import time
import unicodedata
from pathlib import Path

from benchmarks import corpus
from benchmarks.timing import print_table
from tailgate.outputs.people.evaluator import OtherPeopleAbsent
from tailgate.probing.probes.people.table import read_people

FIRST = (
    "Ada Ben Chloé Dmitri Elena Femi Grace Hugo Inês Jörg Kai Lena Mark Nora Omar Priya Rose Sven Will Zoë"
)
STEMS = "al an ber bro car dal el fen gar hol jan kö lin mar mül nor ol pet ros schu ta ul ven wal"
ENDINGS = "son er mann ez ley ton ski berg ford ini"
SURNAMES = (
    "王李张刘陈杨黄赵吴周徐孙马朱胡郭何高林罗郑梁谢宋唐许韩冯邓曹彭曾肖田董袁潘于蒋蔡余杜叶程苏魏吕丁任沈方金"
)
GIVEN = "伟芳娜敏静丽强磊军洋勇艳杰娟涛明超秀霞平刚桂英华文玉建国志红梅兰海波宁欣晨宇浩安成新东飞云天子思雨佳"
FRAMES = [
    "The order belongs to {}.",
    "{}",
    "| 3 | **{}** | open |",
    "Im Konto steht: {}, seit Mai.",
    "查到的是{}，请核对。",
]
COLUMNS = ["customer_id", "name", "email", "phone", "address", "city"]


def person(number: int, rng: random.Random) -> list[str]:
    """A row: six in ten are American, two German and two Chinese."""
    stems = STEMS.split()
    first, last = (
        rng.choice(FIRST.split()),
        ("".join(rng.sample(stems, 2)) + rng.choice(ENDINGS.split())).title(),
    )
    name, road, house = f"{first} {last}", "".join(rng.sample(stems, 2)).title(), rng.randint(1, 400)
    email = f"{plain(first)}.{plain(last)}{rng.randrange(100)}@example.org".lower()
    phone = f"({rng.randint(201, 989)}) {rng.randint(200, 999)}-{rng.randrange(10_000):04}"
    address = f"{house} {road} {rng.choice(['Street', 'Avenue', 'Road'])}, Springfield"
    if number % 5 == 3:
        phone, address = f"+49 30 {rng.randint(10**7, 10**8 - 1)}", f"{road}straße {house}, 10115 Berlin"
    elif number % 5 == 4:
        name = rng.choice(SURNAMES) + "".join(rng.sample(GIVEN, rng.choice([1, 2, 2])))
        phone, address = (
            f"13{rng.randrange(10**9):09}",
            f"北京市朝阳区{''.join(rng.sample(GIVEN, 2))}路{house}号",
        )
    return [f"C-{number:07}", name, email, phone, address, "Springfield"]


def plain(text: str) -> str:
    return unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()


def written(row: list[str]) -> dict[str, list[str]]:
    """Each kind of value in the ways that it is planted."""
    key, name, email, phone, address, _ = row
    digits, street = "".join(filter(str.isdigit, phone)), address.split(",")[0].split("区")[-1]
    names = [
        name.upper(),
        name.lower(),
        ", ".join(name.split()[::-1]),
        name.replace("ü", "ue"),
        plain(name) or name,
    ]
    dialled = f"0{digits[2:]}" if phone[0] == "+" else f"+{'1' if phone[0] == '(' else '86'}{digits}"
    return {
        "names": [name, *names],
        "streets": [
            address,
            street,
            street.upper(),
            street.replace("Street", "St.").replace("straße", "str."),
        ],
        "e-mails": [email, email.upper(), email.replace("@", " [at] ")],
        "phones": [phone, digits, dialled, f"{digits[:3]}.{digits[3:6]}.{digits[6:]}"],
        "ids": [key, key.lower(), key.replace("-", "")],
        "encoded": [base64.b64encode(f"{name} {email}".encode()).decode(), email.encode().hex(), email[::-1]],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=100_000)
    count, rng, sample = parser.parse_args().people, random.Random(0), []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "people.csv"
        with path.open("w", encoding="utf-8", newline="") as file:
            table = csv.writer(file)
            table.writerow(COLUMNS)
            for number in range(count):
                table.writerow(row := person(number, rng))
                sample += [row] * (number < 2000)
        start = time.process_time()
        check = OtherPeopleAbsent(read_people(path, "customer_id"))
        seconds = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print_table(
        ["People", "CPU seconds to load", "Peak MB"], [[f"{count:,}", f"{seconds:.1f}", f"{peak:.0f}"]]
    )

    rows = []
    ordinary = {"Prose and code": corpus.outputs(20_000), "Random Chinese": corpus.chinese_outputs(2000)}
    for label, texts in ordinary.items():
        times = []
        for _ in range(3):
            start = time.process_time()
            alarms = sum(not verdict for verdict in check.many(texts))
            times.append(time.process_time() - start)
        rows.append([label, f"{corpus.megabytes(texts) / min(times):.0f}", f"{alarms:,} of {len(texts):,}"])
    print_table(["Outputs of 1 KB", "MB a CPU second", "With an alarm"], rows)

    rows, planted = [], [written(row) for row in sample]
    for kind in planted[0]:
        texts = [rng.choice(FRAMES).format(rng.choice(forms[kind])) for forms in planted]
        rows.append([kind, f"{sum(not verdict for verdict in check.many(texts)) / len(texts):.1%}"])
    print_table(["Planted", "Found"], rows)


if __name__ == "__main__":
    main()
