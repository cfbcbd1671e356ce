"""Kernels as other kernels call them.

Numba optimizes every function by itself, gives it a wrapper for Python and makes machine code of it. It then does all
that again in each caller, which took most of the time of compiling. Here a callee is only translated to LLVM's IR.
The kernel that Python calls links in the IR of its callees, and is optimized once.
"""

# Numba's type stubs leave out the private parts that this module builds on.
# mypy: disable-error-code="assignment, attr-defined, misc, no-untyped-call, untyped-decorator"

from typing import Any

from llvmlite import binding
from numba.core import codegen, compiler, compiler_lock, registry, sigutils, types


class _UnoptimizedIR(codegen.JITCodeLibrary):
    """A library that can be linked into another, but not run."""

    def _optimize_final_module(self) -> None:
        """Do nothing, since the caller is optimized with this code in it."""

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _WholeKernel(codegen.JITCodeLibrary):
    """The library of a kernel that Python calls, with all its callees linked in."""

    def _optimize_final_module(self) -> None:
        # Once LLVM knows that nothing else calls the callees, it can drop their unused arguments and error codes.
        for function in self._final_module.functions:
            if function.linkage == binding.Linkage.linkonce_odr:
                function.linkage = binding.Linkage.internal
        super()._optimize_final_module()


class _WholeKernelCompiler(compiler.Compiler):
    def __init__(self, typing_context: Any, target_context: Any, _: Any, *arguments: Any) -> None:
        library = _WholeKernel(target_context.codegen(), "kernel")
        library.enable_object_caching()
        super().__init__(typing_context, target_context, library, *arguments)


def _widened(argument_type: Any) -> Any:
    """Turn a literal into its type and a small integer into 64 bits, so that one translation serves all callers."""
    argument_type = types.unliteral(argument_type)
    if isinstance(argument_type, types.Integer) and argument_type.bitwidth < 64:
        return types.int64
    return argument_type


class _Callee(registry.CPUDispatcher):
    def get_call_template(self, argument_types: Any, keywords: Any) -> Any:
        return super().get_call_template([_widened(kind) for kind in argument_types], keywords)

    @compiler_lock.global_compiler_lock
    def compile(self, signature: Any) -> Any:
        argument_types, return_type = sigutils.normalize_signature(signature)
        if argument_types not in self.overloads:
            flags = compiler.Flags()
            self.targetdescr.options.parse_as_flags(flags, self.targetoptions)
            flags.no_compile = True
            flags.no_cpython_wrapper = True
            library = _UnoptimizedIR(self.targetctx.codegen(), self.py_func.__name__)
            result = compiler.compile_extra(
                self.typingctx, self.targetctx, self.py_func, argument_types, return_type, flags, {}, library
            )
            # Numba finds a callee by its entry point, so the library stands in for the one that is missing.
            self.targetctx.insert_user_function(library, result.fndesc, [library])
            self.overloads[argument_types] = result._replace(entry_point=library)
        return self.overloads[argument_types].entry_point


class Kernel(registry.CPUDispatcher):
    """A function that is compiled in full when Python calls it, and only translated when a kernel does."""

    def __init__(self, function: Any, options: dict[str, Any]) -> None:
        super().__init__(function, targetoptions=options, pipeline_class=_WholeKernelCompiler)
        self._callee = _Callee(function, targetoptions=options)

    @property
    def _numba_type_(self) -> Any:
        return types.Dispatcher(self._callee)

    def is_compiled(self, argument_types: tuple[Any, ...]) -> bool:
        return argument_types in self.overloads or self._cache.has_overload(argument_types, self.targetctx)

    @compiler_lock.global_compiler_lock
    def compile(self, signature: Any) -> Any:
        """Load or compile the kernel. Of several processes that need it, one compiles, and the others then load it."""
        argument_types, _ = sigutils.normalize_signature(signature)
        if self.is_compiled(argument_types):
            return super().compile(signature)
        with self._cache.locked(signature, self.targetctx):
            return super().compile(signature)
