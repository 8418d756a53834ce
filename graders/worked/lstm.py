from bigrade.checks import generated
from graders.worked import record
from reference import lstm


@generated("worked.json")
def worked():
    return record("ps5-lstm/lstm_widgets.py", lstm)
