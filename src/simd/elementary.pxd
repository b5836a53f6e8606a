"""exp, log, sin and cos on whole registers, where libm's would stay scalar.

The polynomials are Chebyshev fits on the reduced range. Constants that multiply an integer are
split into parts short enough for the products to be exact without FMA (Cody and Waite).
"""

from simd.registers cimport as_bits, as_vec, bits, keep, less, splat, vec, vmax


cdef inline vec rounder() noexcept nogil:
    """1.5 * 2**52. Adding it rounds to an integer, which the low bits of the sum then hold."""
    return splat(6755399441055744.0)


cdef inline vec vexp(vec x) noexcept nogil:
    """For x <= 709. Results below 1e-307 are flushed to zero, because subnormals are slow."""
    cdef bits normal = less(splat(-707.0), x)
    cdef vec shifted = x * 1.4426950408889634 + rounder()
    cdef vec doublings = shifted - rounder()
    cdef vec r = x - doublings * 0.6931471803691238 - doublings * 1.9082149292705877e-10
    cdef vec z = r * r  # even and odd powers apart, which halves the chain of dependent steps
    cdef vec even = z * 2.7620088445409746e-07 + 2.4801521295954376e-05
    cdef vec odd = z * 2.510038549551032e-08 + 2.7557268459997064e-06
    even = even * z + 0.0013888888917213717
    odd = odd * z + 0.00019841269863053618
    even = even * z + 0.04166666666662413
    odd = odd * z + 0.008333333333330062
    even = even * z + 0.5000000000000001
    odd = odd * z + 0.16666666666666669
    cdef vec p = ((odd * r + even) * z + r) + 1.0
    return keep(normal, as_vec(as_bits(p) + (as_bits(shifted) << 52)))


cdef inline vec vlog(vec x) noexcept nogil:
    """For finite x; anything below 1e-307 counts as that."""
    x = vmax(x, splat(1e-307))
    # x = m * 2**doublings with m between sqrt(1/2) and sqrt(2), and log m = 2 atanh(s).
    cdef bits one = as_bits(splat(1.0))
    cdef bits biased = (as_bits(x) + one - as_bits(splat(0.7071067811865476))) >> 52
    cdef vec m = as_vec(as_bits(x) + one - (biased << 52))
    cdef vec doublings = as_vec(as_bits(rounder()) + biased) - (rounder() + 1023.0)
    cdef vec s = (m - 1.0) / (m + 1.0)
    cdef vec z = s * s
    cdef vec p = z * 0.14617807153417325 + 0.15331611722055008
    p = p * z + 0.1818289243253687
    p = p * z + 0.22222211089379496
    p = p * z + 0.28571428626253836
    p = p * z + 0.3999999999989889
    p = p * z + 0.666666666666667
    return doublings * 0.6931471803691238 + (s * (p * z + 2.0) + doublings * 1.9082149292705877e-10)


cdef inline vec _reduced_sine(vec x, vec turns, vec shifted) noexcept nogil:
    """sin(x - turns * pi), negated where the integer in `shifted` is odd."""
    x = x - turns * 3.141592651605606
    x = x - turns * 1.9841871583270443e-09
    x = x - turns * 1.034036596358821e-18
    cdef vec z = x * x
    cdef vec p = splat(2.731428986122616e-15)
    p = p * z - 7.643969031052769e-13
    p = p * z + 1.6058977272815506e-10
    p = p * z - 2.5052107616384595e-08
    p = p * z + 2.755731921915843e-06
    p = p * z - 0.00019841269841254955
    p = p * z + 0.008333333333333316
    p = p * z - 0.16666666666666666
    return as_vec(as_bits(x + x * z * p) ^ (as_bits(shifted) << 63))


cdef inline vec vsin(vec x) noexcept nogil:
    """To a few ulp for |x| < 1e7, and from there to 1e15 as well as x's own rounding allows."""
    cdef vec shifted = x * 0.3183098861837907 + rounder()
    return _reduced_sine(x, shifted - rounder(), shifted)


cdef inline vec vcos(vec x) noexcept nogil:
    """As accurate as vsin."""
    cdef vec shifted = (x * 0.3183098861837907 + 0.5) + rounder()
    return _reduced_sine(x, (shifted - rounder()) - 0.5, shifted)
