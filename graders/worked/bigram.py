from bigrade.checks import generated
from graders.worked import record
from reference import bigram


@generated("worked.json")
def worked():
    return record("ps2-bigram/bigram_widgets.py", bigram)
