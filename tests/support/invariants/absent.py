"""What no reply may hold, whichever invariant is being tried: words that are gone, or a journal unasked."""

import json

from tests.support.invariants.texts import markers

# A privacy officer must find all that is still stored.
PAST_EVERY_RULE = ("find", "portable")


def check(call, reply, notes, handoffs, thoughts):
    if not (shown := markers(_without_questions(reply)) - markers(str(call.arguments))):
        return
    finds_all = call.verb in PAST_EVERY_RULE and reply.ok
    written = [*notes, *handoffs, *thoughts]
    gone = [each for each in written if each.erased or (each.expired and not finds_all)]
    # The same text may have been written again, or copied.
    alive = set().union(*(each.words for each in written if each not in gone))
    undead = shown & set().union(*(each.words for each in gone)) - alive
    assert not undead, f"{call} was shown {undead}, which expired or was erased: {reply.text}"

    asked = call.verb == "thoughts" or call.arguments.get("layer") == "journal"
    allowed = {each.word for each in thoughts if finds_all or (asked and each.author.who == call.caller.who)}
    strayed = shown & {each.word for each in thoughts} - allowed
    assert not strayed, f"{call} was shown the journal's {strayed}: {reply.text}"


def _without_questions(reply):
    """A report repeats the searches that found nothing, and those words are their askers'."""
    if isinstance(reply.data, dict) and reply.data.get("unanswered"):
        return json.dumps([reply.data | {"unanswered": None}, reply.prompts])
    return reply.text
