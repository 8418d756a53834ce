from bigrade.checks import generated
from graders.worked import record
from reference import bow


@generated("worked.json")
def worked():
    return record("ps1-bow/bow_widgets.py", bow)
