"""Trace a Python function into LLVM IR, compile it for this CPU, and run it without the GIL."""
