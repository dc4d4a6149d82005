"""Mesa's count of a model's agents. Mesa 3.5 keeps it on the model, and Mesa 3.3 in a table of all models."""

from typing import Any

import mesa


def next_agent_id(model: Any) -> int:
    """Take the number that the model's next agent would have had."""
    if hasattr(model, "agent_id_counter"):
        model.agent_id_counter += 1
        return int(model.agent_id_counter - 1)
    return int(next(mesa.Agent._ids[model]))


def forget(model: Any) -> None:
    getattr(mesa.Agent, "_ids", {}).pop(model, None)
