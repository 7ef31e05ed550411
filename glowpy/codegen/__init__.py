"""From source to object code: LLVM, numba, the word compiler and the kernel cache."""
