"""The LLM that is to be calibrated: how to find the very same one later, and which methods it allows."""

import importlib.util
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from llmabm.errors import InputError
from llmabm.llm import LocalLLM, keys
from llmabm.llm.calibrated.backend import identity_with_code
from llmabm.llm.calibrated.record import PREFIX, found_from
from llmabm.llm.local.precision import QUANTISED, SMALL_MODEL_BYTES
from llmabm.llm.replay import spec_and_options
from llmabm.llm.spec import options_class, to_calibrate

USUAL_SAMPLE, SAMPLE_FOR_A_LARGE_LLM = 1000, 150
LARGEST_TO_TRAIN_ON_A_CPU = 1024**3


class BaseLLM:
    def __init__(self, spec: str, options: Mapping[str, Any]) -> None:
        if not isinstance(spec, str):
            raise InputError("A calibration must find its LLM again, so give a spec, such as hf:NAME or file.py:Class.")
        if spec.strip().startswith(PREFIX):
            raise InputError(f"Give the spec of an LLM that is not calibrated yet, such as hf:NAME, and not {spec}.")
        self.spec = found_from(Path(), spec.strip())
        self.backend = to_calibrate(self.spec, options)
        if not self.backend.scores:
            raise InputError(
                f"{self.backend} gives no scores, so it cannot be calibrated. `llmabm poll` can sample it."
            )
        self.identity = identity_with_code(self.backend)
        self.options = self._options_to_save(options)

    @property
    def local(self) -> LocalLLM:
        assert isinstance(self.backend, LocalLLM)
        return self.backend

    @property
    def usual_sample(self) -> int:
        is_large = isinstance(self.backend, LocalLLM) and self.local._files.weight_bytes > SMALL_MODEL_BYTES
        return SAMPLE_FOR_A_LARGE_LLM if is_large else USUAL_SAMPLE

    def why_not_opened(self) -> Iterator[str]:
        if not isinstance(self.backend, LocalLLM):
            yield "it needs a local LLM, as hf:NAME"

    def why_not_trained(self, at_any_size: bool) -> Iterator[str]:
        files = self.local._files
        if files.adapter:
            yield "the LLM has an adapter already"
        if (dtype := self.identity["dtype"]) in QUANTISED:
            yield f"an LLM cannot be trained in {dtype}"
        if not importlib.util.find_spec("peft"):
            yield 'it needs the extra train: pip install -e ".[train]"'
        if files.weight_bytes > LARGEST_TO_TRAIN_ON_A_CPU and not at_any_size:
            from llmabm.llm.local.hardware import checked_device

            if checked_device(self.local.options.device) == "cpu":
                yield "an LLM of this size would take hours on a CPU, unless you ask for it with --method lora"

    def _options_to_save(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Those that change its replies, and never a key. Which do so is not known of a user's own back end."""
        if not options_class(self.spec):
            return {name: value for name, value in given.items() if keys.hidden(given)[name] == value}
        options = spec_and_options(str(self.backend), self.identity)[1]
        if isinstance(self.backend, LocalLLM):
            is_from_the_hub = not (self.local._files.adapter or Path(self.local.model).is_dir())
            options |= {name: self.identity[name] for name in ["dtype", *["revision"] * is_from_the_hub]}
        return options
