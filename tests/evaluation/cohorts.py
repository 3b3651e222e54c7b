from contextlib import closing

from chartgate_eval.arms.fhir_server import FhirServer
from chartgate_eval.truth.invention import Evidence, clinical_terms
from chartgate_eval.truth.questions import draw_questions
from chartgate_sandbox.database import Database
from chartgate_sandbox.manifest.file import beside, sample, write_manifest
from tests.evaluation.planting import Chart


def seeded(cohort, path):
    cohort.load(path).close()
    write_manifest(cohort.files, beside(path))
    return path


async def planting_cases(path, seed):
    patients = {patient.id: patient for patient in sample(beside(path), 200, seed)}
    questions, terms = await draw_questions(list(patients.values()), seed), clinical_terms(patients.values())
    with closing(Database.open(path)) as database:
        charts = {key: Chart(FhirServer(database).bundle_of(key)) for key in {q.patient for q in questions}}
    return [(q, charts[q.patient], Evidence(patients[q.patient], q, terms).inventions) for q in questions]
