from bigrade.checks import generated
from graders.worked import record
from reference import attention


@generated("worked.json")
def worked():
    return record("ps6-attention/attention_widgets.py", attention)
