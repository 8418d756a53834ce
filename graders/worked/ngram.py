from bigrade.checks import generated
from graders.worked import record
from reference import ngram


@generated("worked.json")
def worked():
    return record("ps3-ngram/ngram_widgets.py", ngram)
