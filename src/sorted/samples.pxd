"""One variable's runs in sorted order."""

cdef struct Sorted:
    const double* ascending
    const Py_ssize_t* order  # the run at each place
    const double* diagonal  # of its centred matrix, at each place
    Py_ssize_t n
