"""Schemathesis sends what the OpenAPI schema allows and what it forbids."""

from contextlib import suppress
from unittest import SkipTest
from urllib.parse import quote

import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.errors import Unsatisfiable
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance

from ownflow.app.errors import UserError
from ownflow.app.sources import parse_source


@pytest.fixture
def server(paused):
    """Whatever the made-up requests change is put back."""
    tuning = paused.status("demo")["tuning"]
    yield paused
    tuning["weights"] = dict.fromkeys(paused.status("demo")["tuning"]["weights"])
    paused.change("demo", ignore=[], paused=True, **tuning)
    paused.call("PUT", "demo/zones", json=[])
    paused.call("POST", "demo/reset")


def keep_at_home(body):
    """A made-up source must never make the server call an address or open a camera."""
    if isinstance(body, dict) and isinstance(body.get("source"), str):
        try:
            parse_source(body["source"], allow_files=False)
        except UserError:
            return
        body["source"] = "browser"


def test_no_request_causes_a_server_error_or_an_undocumented_answer(server):
    schema = schemathesis.openapi.from_url(f"{server.url}/openapi.json")
    operations = [result.ok() for result in schema.get_all_operations()]
    answers = set()
    for operation in operations:
        for mode in schemathesis.GenerationMode:

            @settings(max_examples=4, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
            @given(operation.as_strategy(generation_mode=mode), st.integers(0, 3))
            def probe(case, luck):
                keep_at_home(case.body)
                if luck < 3 and case.path_parameters and case.operation.label != "DELETE /api/v1/streams/{name}":
                    case.path_parameters |= {"name": "demo"} | ({"field": "flow"} if "{field}" in case.path else {})
                response = case.call(timeout=60)
                if response.status_code == 201:
                    server.call("DELETE", quote(response.json()["name"], safe=""), 204)
                if case.method == "PATCH":
                    server.change("demo", paused=True)
                answers.add(response.status_code)
                case.validate_response(response, checks=[not_a_server_error, response_schema_conformance])

            with suppress(Unsatisfiable, SkipTest):  # Nothing is invalid for a route that takes nothing.
                probe()
    assert len(operations) > 20 and {200, 404, 422} <= answers
    assert server.http.get("/healthz").status_code == 200
