"""Lets Ctrl-C, or an error in another task, stop a long loop that runs without the GIL."""


cdef enum:
    WORK_BETWEEN_CHECKS = 50_000_000
    CACHE_MISS = 30  # as work


cdef inline int count_work(Py_ssize_t* unchecked, Py_ssize_t work) except -1 nogil:
    """Add to the work since the last check. Its unit is a nanosecond, give or take a few times."""
    unchecked[0] += work
    if unchecked[0] > WORK_BETWEEN_CHECKS:
        unchecked[0] = 0
        with gil:
            check()
    return 0


cdef inline int check() except -1:
    """Running Python code also runs the handlers of pending signals."""
    from kernsens._base.schedule import checkpoint
    checkpoint()
    return 0
