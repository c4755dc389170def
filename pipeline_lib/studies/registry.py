"""The one list of studies."""

from pipeline_lib.studies.decomposition.study import DECOMPOSITION
from pipeline_lib.studies.membership.study import MEMBERSHIP
from pipeline_lib.studies.privacy.study import PRIVACY

STUDIES = {study.name: study for study in (DECOMPOSITION, MEMBERSHIP, PRIVACY)}
