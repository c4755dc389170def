"""The one list of studies."""

from pipeline_lib.studies.decomposition.study import DECOMPOSITION
from pipeline_lib.studies.membership.study import MEMBERSHIP
from pipeline_lib.studies.privacy.study import PRIVACY
from pipeline_lib.studies.transfer.study import TRANSFER

STUDIES = {study.name: study for study in (DECOMPOSITION, MEMBERSHIP, TRANSFER, PRIVACY)}
