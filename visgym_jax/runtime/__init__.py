"""How a kernel's body is chosen and run: platforms, callbacks, threads, memory and SIMD. Nothing here draws."""
