"""What the agents debate."""

from llmabm.models.debate.tasks.assignment import Assignment
from llmabm.models.debate.tasks.base import Measure, Symbols, Task
from llmabm.models.debate.tasks.invest import Investment
from llmabm.models.debate.tasks.judge import Judging

TASKS: dict[str, type[Task]] = {
    **dict.fromkeys(["oi", "potts", "custom"], Symbols),
    "assignment": Assignment,
    "invest": Investment,
    "judge": Judging,
}

__all__ = ["TASKS", "Measure", "Symbols", "Task"]
