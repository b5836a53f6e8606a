"""Lets the caller stop a long loop, as Ctrl-C or an error in another task does."""

cdef enum:
    WORK_BETWEEN_CHECKS = 50_000_000  # a unit of work is a nanosecond, give or take a few times
    CACHE_MISS = 30  # as work

cdef struct Watch:
    int (*should_stop)(void* context) noexcept nogil
    void* context
    Py_ssize_t unchecked  # the work since it was last asked
    bint stopped  # once set, the loop returns, and its results mean nothing


cdef inline bint stops_after(Watch* watch, Py_ssize_t work) noexcept nogil:
    watch.unchecked += work
    if watch.unchecked > WORK_BETWEEN_CHECKS and not watch.stopped:
        watch.unchecked, watch.stopped = 0, watch.should_stop(watch.context) != 0
    return watch.stopped
