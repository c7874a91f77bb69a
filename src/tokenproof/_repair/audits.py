"""The audits before and after a repair that is meant to mend explanations."""

from tokenproof._audit.examine import Extras, examine
from tokenproof._audit.workload import Workload
from tokenproof._probing.corpus import Corpus
from tokenproof._probing.record import Record
from tokenproof._progress import followed_by
from tokenproof._repair.figures import Audits
from tokenproof._settings import AuditSettings, RepairSettings


def audit_settings(settings: RepairSettings) -> AuditSettings:
    shared = settings.model_dump(include=AuditSettings.model_fields.keys() - {"attack_rows", "synonyms"})
    return AuditSettings(**shared, interactions=False)


def audits(before: Corpus, after: Corpus, settings: RepairSettings) -> Audits:
    examples, auditing = [row.example for row in before.rows], audit_settings(settings)
    with followed_by(Workload.of(after.lengths, auditing, after.options).total):
        old = examine(before.classifier, examples, auditing, Extras(), Record())
    return Audits(before=old, after=examine(after.classifier, examples, auditing, Extras(), Record()))
