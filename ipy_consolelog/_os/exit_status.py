"""Has the C library write this process's exit status to a file as the process ends.

No Python code can learn the code of an uncaught `SystemExit`: the interpreter discards the
exception before it runs its exit handlers. glibc's `on_exit` calls a C function with the status
and one pointer, which are just the arguments that `fputc` takes.
"""

import os


def write_status_at_exit(path: str) -> bool:
    """Have the exit status written to `path` as one byte. False if this C library cannot do it."""
    try:
        import ctypes

        libc = ctypes.CDLL("libc.so.6")
        on_exit, fopen, fputc = libc.on_exit, libc.fopen, libc.fputc
    except (ImportError, OSError, AttributeError):
        return False
    fopen.restype = ctypes.c_void_p
    # C's `exit` flushes this stream after it has run the handlers. The mode "e" keeps child
    # programs from inheriting it.
    stream = fopen(os.fsencode(path), b"we")
    return bool(stream) and on_exit(fputc, ctypes.c_void_p(stream)) == 0
