"""Which of the compiled instruction sets this processor runs."""

cdef extern from * nogil:
    """
    #ifdef __x86_64__
    #define HAS(feature) __builtin_cpu_supports(feature)
    #else
    #define HAS(feature) 0
    #endif
    #define HAS_AVX2 (HAS("avx2") && HAS("fma"))
    #define HAS_AVX512 (HAS_AVX2 && HAS("avx512f") && HAS("avx512dq") && HAS("avx512vl"))
    """
    bint HAS_AVX2
    bint HAS_AVX512

cdef enum InstructionSet:  # a processor that runs one also runs those before it
    BASELINE
    AVX2
    AVX512


cdef inline InstructionSet best_instruction_set() noexcept nogil:
    return AVX512 if HAS_AVX512 else AVX2 if HAS_AVX2 else BASELINE
