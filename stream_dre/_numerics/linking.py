"""Quicker numba pipelines, above all for functions that only kernels call.

numba optimises each function and emits its machine code, then does both again inside every caller.
These functions are never run on their own, so here they are only translated, for their callers to
link. That takes over a third off the first run.
"""

import gc
from types import SimpleNamespace
from typing import Any

import numba
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.typed_passes import NopythonRewrites
from numba.core.untyped_passes import InlineClosureLikes

# This leans on numba's internals, so any other release gets the ordinary pipeline.
_TESTED_RELEASES = {(0, 68)}
# For closures and array expressions, which code that cannot allocate has no use for.
_IDLE_PASSES = (InlineClosureLikes, NopythonRewrites)
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


class _LinkOnlyLibrary(JITCodeLibrary):
    codegen: Any = SimpleNamespace(set_env=lambda name, environment: None)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


class KernelPipeline(Compiler):
    def compile_extra(self, func: Any) -> Any:
        # The compiler makes millions of objects, and searching them took a tenth of its time.
        thresholds = gc.get_threshold()
        gc.set_threshold(thresholds[0] and _OBJECTS_BETWEEN_COLLECTIONS)
        try:
            return super().compile_extra(func)
        finally:
            gc.set_threshold(*thresholds)


class _LinkOnlyCompiler(Compiler):
    def compile_extra(self, func: Any) -> Any:
        self.state.library = _LinkOnlyLibrary(self.state.targetctx.codegen(), func.__qualname__)
        return super().compile_extra(func)

    def define_pipelines(self) -> list[Any]:
        [pipeline] = super().define_pipelines()
        pipeline.passes = [each for each in pipeline.passes if each[0] not in _IDLE_PASSES]
        pipeline.finalize()
        return [pipeline]


INNER_PIPELINE = _LinkOnlyCompiler if numba.version_info.short in _TESTED_RELEASES else Compiler
