"""How an adapter is trained."""

from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

from llmabm.parameters import Settings


class Recipe(Settings):
    """How an adapter is trained: by LoRA on every linear layer, with AdamW.

    Attributes:
        method: "sft" learns to predict the answers, and "dpo" to prefer them to the rejected ones.
        rank: LoRA's rank, from 1 to 4,096. Its alpha is twice that.
        learning_rate: The peak, between a warm-up over 5% of the steps and a linear fall. Above 0 and at most 1.
        epochs: Passes over the examples, from 1 to 1,000.
        batch: Examples in one step.
        beta: How closely DPO ties the adapter to the base LLM. Above 0. With "sft", it must stay at its default.
        quantize: Whether the base weights are held in 4 bits (QLoRA). None means on CUDA, if bitsandbytes is there.
        seed: The seed of the adapter's start, the examples' order, and which are held out.

    Raises:
        pydantic.ValidationError: A setting is unknown or out of its range.
    """

    _noun: ClassVar[str] = "training setting"

    method: Literal["sft", "dpo"] = Field(default="sft", description="predict the answers, or prefer them to others")
    rank: int = Field(default=16, ge=1, le=4096, description="LoRA's rank; its alpha is twice that")
    learning_rate: float = Field(default=2e-4, gt=0, le=1, description="the peak, between a warm-up and a linear fall")
    epochs: int = Field(default=1, ge=1, le=1000, description="passes over the examples")
    batch: int = Field(default=8, ge=1, description="examples in one step")
    beta: float = Field(default=0.5, gt=0, description="dpo: how closely the adapter is tied to the base model")
    quantize: bool | None = Field(default=None, description="train on 4-bit weights (QLoRA); by default, on CUDA")
    seed: int = Field(default=0, ge=0, lt=2**63, description="seed of the adapter's start and the examples' order")

    @model_validator(mode="after")
    def _beta_is_for_dpo(self) -> Self:
        if self.method != "dpo" and "beta" in self.model_dump(exclude_defaults=True):
            raise ValueError("beta applies only where method is dpo")
        return self
