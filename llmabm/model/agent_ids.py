"""Where Mesa 3.3 and 3.5 differ in how they number agents."""

from typing import Any

import mesa


def next_agent_id(model: Any) -> int:
    """Take the number that the model's next agent would have had."""
    if hasattr(model, "agent_id_counter"):
        model.agent_id_counter += 1
        return int(model.agent_id_counter - 1)
    return int(next(mesa.Agent._ids[model]))
