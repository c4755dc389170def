"""The one list of studies."""

from pipeline_lib.studies.decomposition.study import DECOMPOSITION
from pipeline_lib.studies.membership.study import MEMBERSHIP

STUDIES = {study.name: study for study in (DECOMPOSITION, MEMBERSHIP)}
