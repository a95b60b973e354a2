"""One file for each method. To add one, list it here and in `settings.py`, and give it a title."""

from audit_engine.schema.settings import MethodName
from audit_engine.workflows.repair.loop import Method
from audit_engine.workflows.repair.methods.augment import Augment
from audit_engine.workflows.repair.methods.balance import Balance
from audit_engine.workflows.repair.methods.group_dro import GroupDRO
from audit_engine.workflows.repair.methods.irm import InvariantRisk
from audit_engine.workflows.repair.methods.jtt import JustTrainTwice
from audit_engine.workflows.repair.methods.lff import LearningFromFailure

METHODS: dict[MethodName, type[Method]] = {
    "augment": Augment,
    "balance": Balance,
    "group-dro": GroupDRO,
    "jtt": JustTrainTwice,
    "lff": LearningFromFailure,
    "irm": InvariantRisk,
    "plain": Method,
}
