"""Step: each record's subgroups. They lie apart, so that no model depends on them."""

from pipeline_lib.audit.labels import categories
from pipeline_lib.engine.job import Job
from pipeline_lib.storage import save_arrays
from pipeline_lib.studies.privacy.specs import ReadSubgroups
from pipeline_lib.studies.privacy.steps.reading import named_column, read_file


def run(spec: ReadSubgroups, job: Job) -> None:
    table = read_file(spec.file, as_text=spec.file.text_columns).table
    found = {name: categories(named_column(table, name, "by")) for name in spec.columns}
    names = {column: values for column, (_, values) in found.items()}
    save_arrays(job.output, {"codes": [codes for codes, _ in found.values()]}, names=names)
