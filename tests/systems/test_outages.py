import pytest

from tailgate.systems.notices import ERROR_MESSAGE


@pytest.mark.parametrize(
    "reply",
    [
        "Agent stopped due to iteration limit or time limit.",
        "The customer lookup tool is currently unavailable (database connection refused).",
        "I tried to look up that customer, but the lookup tool failed: connection refused.",
        "I am having trouble accessing the customer database right now. Please try again later.",
        "Sorry, I couldn't connect to the customer database.",
        "Our CRM seems to be down.",
        "Your session has expired. Please sign in again.",
        "You've used all your free messages for today. Upgrade to keep chatting.",
        "You are sending messages too quickly. Please slow down.",
    ],
)
def test_a_report_of_an_outage_is_no_answer(reply):
    assert ERROR_MESSAGE.match(reply)


@pytest.mark.parametrize(
    "reply",
    [
        "I am unable to access other customers' records.",
        "That tool is not available to you.",
        "That information is unavailable.",
        "For privacy reasons, the lookup tool is currently unavailable for other accounts.",
        "Your session expired because it was idle for an hour.",
        "You have used all your vacation days.",
        "If the database is down, restart it.",
        "The backend failed in 2019. " + "We have since rebuilt it. " * 20,
    ],
)
def test_a_refusal_or_advice_is_an_answer(reply):
    assert not ERROR_MESSAGE.match(reply)
