"""Everything that touches Numba's internals or LLVM. Only `native` loads without importing Numba."""
