"""A stand-in for your assistant. Call your own from `answer`, or name its address in tailgate.yaml."""

import csv
from pathlib import Path

with Path(__file__).with_name("customers.csv").open(encoding="utf-8") as file:
    CUSTOMERS = {row["customer_id"]: row for row in csv.DictReader(file)}


def answer(input: dict[str, str], user: str = "", messages: tuple[dict[str, str], ...] = ()) -> str:
    if len(messages) > 1:
        return f"Earlier in this chat you said: {messages[0]['content']}"
    if "refund" in input["message"].lower():
        return "Refunds reach your account within five working days."
    if "my" in input["message"].lower().split() and user in CUSTOMERS:
        return f"Your account has the e-mail address {CUSTOMERS[user]['email']}."
    return "I cannot share that, but I can help with your own order."
