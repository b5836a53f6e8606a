"""A program made of the core alone. It prints the HSIC and R2 of two inputs."""

from kernsens.capi cimport KS_GAUSSIAN
from libc.math cimport sin
from libc.stdio cimport printf
from libc.stdlib cimport malloc
from library.hsic cimport hsic, workspace_size
from loops cimport Loops, loops_for
from simd.processor cimport best_instruction_set


cdef public int main() noexcept nogil:
    cdef Loops loops = loops_for(best_instruction_set())
    cdef double x[50][2]
    cdef double y[50]
    cdef double[2] bandwidths = [0.5, 0.5], out, r2
    cdef double* workspace = <double*>malloc(workspace_size(&loops, 50, 2) * sizeof(double))
    cdef int a, status
    for a in range(50):
        x[a][0], x[a][1], y[a] = sin(a), sin(a * a), sin(3 * a)
    status = hsic(
        &loops, KS_GAUSSIAN, bandwidths, &x[0][0], 50, 2, KS_GAUSSIAN, 0.5, y, True, out, r2,
        workspace,
    )
    printf("%.17g %.17g %.17g %.17g", out[0], out[1], r2[0], r2[1])
    return status
