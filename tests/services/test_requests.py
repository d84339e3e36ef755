import math
import pkgutil
from importlib import import_module
from pathlib import Path
from typing import get_type_hints

import numpy as np
import pytest
from pydantic import TypeAdapter

from ccd.analysis.exploring.map_data import MapStyle
from ccd.analysis.exploring.spaces import Source
from ccd.analysis.tuning.methods import Method, Requirement
from ccd.domain.aim import Aim
from ccd.domain.thresholds import Rule, Thresholds
from ccd.services import requests
from ccd.services.handlers.dispatch import handler_of
from ccd.services.importing.label_choice import LabelChoice
from ccd.services.requests.base import ProjectRequest, Request, result_type
from ccd.services.requests.exploring import ExportMap
from ccd.services.requests.importing import ImportLabels
from ccd.services.requests.thresholds import Tune
from ccd.services.thresholds import Proposal
from ccd.worker import messages, wire

for area in pkgutil.iter_modules(requests.__path__):
    import_module(f"{requests.__name__}.{area.name}")


@pytest.mark.parametrize("kind", [*Request.__subclasses__(), *ProjectRequest.__subclasses__()])
def test_each_request_has_a_handler_with_its_result_and_can_cross_to_a_worker(kind):
    hints = get_type_hints(handler_of(kind), include_extras=True)
    assert hints["return"] == result_type(kind)
    assert ("project" in hints) == issubclass(kind, ProjectRequest)
    assert TypeAdapter(kind).pydantic_complete and TypeAdapter(result_type(kind)).pydantic_complete


@pytest.mark.parametrize(
    "sent",
    [
        Tune(Method.MEDIAN),
        Tune(Requirement(3, "precision", 0.9), "2-default"),
        ImportLabels(LabelChoice([Path("肺炎.csv"), Path("not utf-8 \udce9.csv")])),
    ],
)
def test_a_request_arrives_as_it_was_sent(sent):
    assert wire.decode_request(wire.encode_request(sent, Path("project"))) == (sent, Path("project"))


def test_an_array_arrives_with_its_type():
    sent = ExportMap(Path("map.png"), Source([1]), None, MapStyle(), among=np.array([True, False, True]))
    among = wire.decode_request(wire.encode_request(sent))[0].among
    assert (among.dtype, among.tolist()) == (bool, [True, False, True])


def test_a_result_arrives_with_its_types_and_its_missing_values():
    request, thresholds = Tune(Method.GLOBAL), Thresholds(300, {4: Rule(20, locked=True)})
    proposal = Proposal(thresholds, Method.GLOBAL, Aim.CHALLENGE, 9, math.nan, None, 0, 0)
    line = messages.encode(messages.Finished(wire.dump_result(request, proposal)))
    arrived = wire.load_result(request, messages.decode(line).result)
    assert arrived.thresholds == thresholds and math.isnan(arrived.f1)
