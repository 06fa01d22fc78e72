"""Holds a transcript of the stand-in for GitHub against GitHub's published description.

Usage: check.py TRANSCRIPT.json

githubkit has a method for each operation of the description, and a model for each schema. This calls
an operation's method without sending anything, to learn the models of its body and its answer.
"""

import importlib
import inspect
import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

# Imported by name, because the linters run without them.
pydantic = importlib.import_module("pydantic")
models = importlib.import_module("githubkit_schemas.v2022_11_28.models")
rest = importlib.import_module("githubkit_schemas.v2022_11_28.rest")
webhooks = importlib.import_module("githubkit_schemas.v2022_11_28.webhooks")

# The line of a method's documentation that names its operation.
OPERATION = re.compile(r"^\s*((?:GET|POST|PUT|PATCH|DELETE) /\S*)$", re.MULTILINE)
AREAS = "actions apps checks issues pulls reactions repos teams users"
# The description of an issue's events lacks these kinds. GitHub's page "Issue event types" has them.
UNLISTED_EVENTS = {"closed", "convert_to_draft", "merged", "ready_for_review", "reopened"}


class Recorder:
    """Takes the place of githubkit's client, and returns what a method would have sent."""

    config = SimpleNamespace(rest_api_validate_body=True)

    def request(self, method: str, url: str, **details: Any) -> dict[str, Any]:
        return details


def find_methods(client: Recorder) -> dict[str, Any]:
    """Returns githubkit's method for each operation."""
    methods = {}
    for area in AREAS.split():
        module = importlib.import_module(f"{rest.__name__}.{area}")
        calls = getattr(module, f"{area.title()}Client")(client)
        for name, function in vars(type(calls)).items():
            named = OPERATION.search(function.__doc__ or "")
            if named and inspect.isfunction(function) and not name.startswith("async_"):
                methods[named[1]] = getattr(calls, name)
    return methods


def departures(model: Any, value: Any) -> Iterator[str]:
    """Lists the missing fields and wrong types of a value. No text passes for a number."""
    try:
        pydantic.TypeAdapter(model).validate_json(json.dumps(value), strict=True)
    except pydantic.ValidationError as error:
        for fault in error.errors():
            yield f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}"


def undescribed(described: Any, value: Any) -> Iterator[str]:
    """Lists the fields at the top of an object, or of a list's objects, that its model drops."""
    if isinstance(value, list):
        for pair in zip(described, value):
            yield from undescribed(*pair)
    elif isinstance(value, dict):
        yield from (f"{name} is not described" for name in value if name not in described)


def check_call(methods: dict[str, Any], call: dict[str, Any]) -> Iterator[str]:
    method = methods.get(call["operation"])
    if method is None:
        yield "there is no such operation"
        return
    parameters = inspect.signature(method).parameters
    for name, value in call["query"]:
        if name not in parameters and f"{name}_" not in parameters:
            yield f"there is no parameter {name}"
            continue
        annotation = str(parameters.get(name, parameters.get(f"{name}_")))
        if "Literal[" in annotation and repr(value) not in annotation:
            yield f"{name} cannot be {value}"

    in_path = ["x"] * call["operation"].count("{")
    body = {} if call["body"] is None else {"data": call["body"]}
    try:
        sent = method(*in_path, **body)
    except (TypeError, pydantic.ValidationError) as error:
        yield f"the body is wrong: {error}"
        return
    yield from undescribed(sent.get("json"), call["body"])

    answer = call["answer"]
    if call["operation"].endswith("/events") and call["status"] == 200:
        unlisted = [event for event in answer if event["event"] in UNLISTED_EVENTS]
        for event in unlisted:
            yield from departures(models.IssueEvent, event)
        answer = [event for event in answer if event not in unlisted]
    yield from check_answer(sent, call["status"], answer)


def check_answer(sent: dict[str, Any], status: int, answer: Any) -> Iterator[str]:
    if status >= 400:
        model = sent.get("error_models", {}).get(str(status))
        if model:
            yield from departures(model, answer)
        return
    model = sent.get("response_model")
    if model is None:
        if answer is not None:
            yield "the answer should have no body"
        return
    faults = list(departures(model, answer))
    yield from faults
    if not faults:
        adapter = pydantic.TypeAdapter(model)
        described = adapter.dump_python(adapter.validate_python(answer), by_alias=True)
        yield from undescribed(described, answer)


def check_webhook(event: str, payload: dict[str, Any]) -> Iterator[str]:
    module = importlib.import_module(f"{webhooks.__name__}.{event}")
    by_action = module.action_types
    model = by_action[payload["action"]] if "action" in payload else by_action
    yield from departures(model, payload)


def main() -> int:
    transcript = json.loads(Path(sys.argv[1]).read_text())
    client = Recorder()
    methods = find_methods(client)
    calls = [it for it in transcript["exchanges"] if it["operation"] != "POST /api/graphql"]
    faults: set[str] = set()
    for call in calls:
        faults.update(f"{call['operation']}: {it}" for it in check_call(methods, call))
    kinds = set()
    for webhook in transcript["webhooks"]:
        kind = f"{webhook['event']} {webhook['payload'].get('action', '')}"
        kinds.add(kind)
        faults.update(f"{kind}: {it}" for it in check_webhook(**webhook))

    print(*sorted(faults), sep="\n")
    operations = {call["operation"] for call in calls}
    print(f"checked {len(calls)} calls of {len(operations)} operations")
    print(f"checked {len(transcript['webhooks'])} webhooks of {len(kinds)} kinds")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
