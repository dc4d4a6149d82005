"""Rating conditions, such as ablations, from rankings of their answers by people or by an LLM judge."""

from llmabm.ranking.judge import judge_answers
from llmabm.ranking.ratings import rate_conditions
from llmabm.ranking.sheets import blind_sheet, unblind

__all__ = ["blind_sheet", "judge_answers", "rate_conditions", "unblind"]
