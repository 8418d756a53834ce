from bigrade.checks import generated
from graders.worked import record
from reference import skipgram


@generated("worked.json")
def worked():
    return record("ps4-skipgram/skipgram_widgets.py", skipgram)
