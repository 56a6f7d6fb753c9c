"""Requests generated from the OpenAPI document never get a 500, and answers fit the document."""

import json
import os
import re

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import content_type_conformance, response_schema_conformance

from roi_qdrant import ImageIndex
from tests.photos import scene
from tests.serving import encoded, fill, serving

EXAMPLES = int(os.environ.get("ROI_QDRANT_FUZZ_EXAMPLES", 10))
CHECKS = [not_a_server_error, content_type_conformance, response_schema_conformance]
CANDIDATES = st.lists(st.fixed_dictionaries({"id": st.integers(0, 20), "score": st.none() | st.floats()}))
PHOTO = encoded(scene(0))


@pytest.fixture(scope="module")
def client(shared_photos, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fuzzed")
    with ImageIndex.open(folder / "store") as index, serving(index, uploads=folder / "kept") as client:
        fill(index, shared_photos, folder)
        yield client


@pytest.mark.parametrize("mode", GenerationMode)
def test_generated_requests(client, mode):
    document = client.get("/openapi.json").text
    if mode is GenerationMode.NEGATIVE:  # Schemathesis 4.32 can crash while it mutates a form that has files
        document = re.sub(r'"format":"binary",|"contentMediaType":"application/octet-stream",', "", document)
    schema = schemathesis.openapi.from_dict(json.loads(document))
    reached = set()

    @settings(max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
    @given(st.data())
    def fuzz(operation, data):
        case = data.draw(operation.as_strategy(mode))
        case.call_and_validate(base_url=str(client.base_url), checks=CHECKS)
        if isinstance(case.body, dict):
            # Random bytes are never an image, so a few of the fields go again, beside a real one.
            plain = [name for name, value in case.body.items() if isinstance(value, str | int | float)]
            kept = data.draw(st.permutations(plain))[:2]
            fields = {name: str(case.body[name]).encode(errors="replace").decode() for name in kept}
            if operation.path == "/rerank":
                fields["candidates"] = json.dumps(data.draw(CANDIDATES))
            answer = client.post(operation.path, data=fields, files={"image": PHOTO})
            answer.request.read()  # Schemathesis looks at what was sent
            case.validate_response(answer, checks=CHECKS)
            reached.update([operation.path] if answer.is_success else [])

    for operation in schema.get_all_operations():
        if mode is GenerationMode.POSITIVE or operation.ok().path not in ("/info", "/healthz", "/readyz"):
            fuzz(operation.ok())
    if mode is GenerationMode.POSITIVE:
        assert reached == {
            "/search",
            "/search/objects",
            "/rerank",
            "/duplicates",
            "/features",
            "/preview",
            "/images",
        }
