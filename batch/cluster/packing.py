"""A plan packed for a worker that shares no disk, with the code and prompts of a user's model."""

import importlib
import os
import pickle
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import cloudpickle

import llmabm
from llmabm import InputError
from llmabm.batch.plans.plan import Plan
from llmabm.llm.spec import BACKEND_MODULE
from llmabm.user_code.importing import USER_MODULE, import_file

_homes: set[str] = set()


@dataclass(frozen=True)
class PackedPlan:
    """``code`` is by path from ``home``, the folder that the model's own ``modules`` are imported from."""

    version: str
    plan: bytes
    prompts: list[bytes] = field(default_factory=list)
    code: dict[str, bytes] = field(default_factory=dict)
    home: str = ""
    modules: frozenset[str] = frozenset()
    main: str | None = None

    @classmethod
    def pack(cls, plan: Plan) -> Self:
        for name in [name for name in sys.modules if name.startswith(BACKEND_MODULE)]:
            cloudpickle.register_pickle_by_value(sys.modules[name])
        try:
            packed = cloudpickle.dumps(plan)
        except (TypeError, pickle.PicklingError) as error:
            raise InputError(f"The model or its back end cannot be sent to workers: {error}.") from None
        study, module = plan.study, plan.study.model.__module__
        prompts = [] if study.built_in else [path.read_bytes() for path in study.model.prompt_files()]
        if not (own := study.code()):
            return cls(llmabm.__version__, packed, prompts)
        code = dict(own.files)
        if module == "__main__":  # Its classes are in the pickle, and the script itself may hold a key.
            del code[own.main]
        main = own.main if module.startswith(USER_MODULE) else None
        return cls(llmabm.__version__, packed, prompts, code, str(own.home), own.modules, main)

    def install(self, scratch: Path) -> None:
        """Once for each process. Unless this machine has the very same code, it is imported from ``scratch``."""
        if self.version != llmabm.__version__:
            raise InputError(f"A worker has llmabm {llmabm.__version__}, but the sweep has {self.version}.")
        files = {f"{number}.toml": content for number, content in enumerate(self.prompts)}
        home = Path(self.home)
        if not all(
            os.access(home / name, os.R_OK) and (home / name).read_bytes() == self.code[name] for name in self.code
        ):
            home, files = scratch, files | self.code
        for name, content in files.items():
            (scratch / name).parent.mkdir(parents=True, exist_ok=True)
            (scratch / name).write_bytes(content)
        if self.code:  # A worker outlives a sweep, and may have imported an older copy.
            for name in [name for name in list(sys.modules) if name.partition(".")[0] in self.modules]:
                del sys.modules[name]
            sys.path[:] = [*(entry for entry in sys.path if entry not in _homes), str(home)]
            _homes.add(str(home))
            importlib.invalidate_caches()
        if self.main:
            import_file(home / self.main)

    def unpack(self, scratch: Path) -> Plan:
        try:
            plan: Plan = pickle.loads(self.plan)
        except (ImportError, AttributeError) as error:
            raise InputError(f"A worker cannot load the model or its back end: {error}.") from None
        if self.prompts:
            plan.study.model.prompts_file = [scratch / f"{number}.toml" for number in range(len(self.prompts))]
        return plan
