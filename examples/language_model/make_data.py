"""Write invented delivery complaints, split at random into train.jsonl and held_out.jsonl."""

import json
import random
import sys
from pathlib import Path

WORDS = {
    "trade": "baker florist dentist plumber tailor barber farmer teacher painter butcher nurse chef",
    "town": "Leeds Bristol Glasgow Dublin Cardiff Oxford Belfast Liverpool Brighton Cambridge York Bath",
    "colour": "yellow purple orange silver green brown black white golden crimson pink blue",
    "thing": "kettle ladder printer blanket mirror bicycle cabinet speaker freezer carpet lamp desk",
    "fault": "cracked soaked scratched broken stained bent burnt faded torn dirty crushed chipped",
    "day": "Monday Tuesday Wednesday Thursday Friday Saturday Sunday",
    "remedy": "refund replacement discount repair voucher credit collection callback",
    "month": "January February March April May June July August September October November December",
}
COMPLAINT = (
    "A {trade} in {town} paid {price} pounds for order {order}, a {colour} {thing}. "
    "It arrived {fault} on {day}; {remedy} promised before {month}."
)


def main(records: int = 500) -> None:
    chance = random.Random(0)
    for name in "train.jsonl", "held_out.jsonl":
        with Path(name).open("w") as file:
            for _ in range(records):
                words = {slot: chance.choice(options.split()) for slot, options in WORDS.items()}
                text = COMPLAINT.format(price=chance.randint(10, 99), order=chance.randint(100, 499), **words)
                print(json.dumps({"text": text}), file=file)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
