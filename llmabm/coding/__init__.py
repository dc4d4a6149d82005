"""Coding text into categories with an LLM, and checking its codes against people's."""

from llmabm.coding.agreement import Agreement, agreement
from llmabm.coding.categories import NONE, read_categories
from llmabm.coding.coder import code_texts
from llmabm.coding.shares import corrected_shares
from llmabm.coding.sheets import blind_sheet, human_codes

__all__ = [
    "NONE",
    "Agreement",
    "agreement",
    "blind_sheet",
    "code_texts",
    "corrected_shares",
    "human_codes",
    "read_categories",
]
