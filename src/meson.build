cython = meson.get_compiler('cython').cmd_array() + [
  '-M', '--fast-fail', '-I', meson.current_source_dir(), '-I', meson.project_source_root() / 'python',
  '-X', 'language_level=3,cdivision=True,wraparound=False,initializedcheck=False',
  '-X', 'freethreading_compatible=True,autotestdict=False,show_performance_hints=False',
]
cc = meson.get_compiler('c')
python_headers = py.dependency().partial_dependency(includes: true, compile_args: true)

# Never -ffast-math: reassociation breaks the range reduction of exp and sin.
arithmetic = ['-fno-trapping-math', '-fno-math-errno', '-ffp-contract=fast']

# A file of the core is no Python module, so Cython's set-up for one is made static. The compiler
# then drops it, and with it every reference to Python.
no_module = ['-DPyMODINIT_FUNC=static PyObject*', '-Wno-unused']

# Unroll the loop over a tile's rows and interleave them, or each waits on its own polynomial.
interleave = cc.get_supported_arguments(
  '--param=max-completely-peeled-insns=800', '-fschedule-insns', '-fsched-pressure',
)
out_of_line = cc.get_supported_arguments(
  '-fno-inline-functions', '-fno-inline-functions-called-once',
)

instruction_sets = {'baseline': []}
absent = ['-Dks_offer_all_avx2=ks_offer_all_baseline', '-Dks_offer_all_avx512=ks_offer_all_baseline']
if host_machine.cpu_family() == 'x86_64'
  avx2 = ['-mavx2', '-mfma']
  instruction_sets += {
    'avx2': avx2,
    'avx512': avx2 + ['-mavx512f', '-mavx512dq', '-mavx512vl', '-mprefer-vector-width=512'],
  }
  absent = []
endif

# Each file, and its flags. The library only checks and forwards, so the baseline does for it.
files = {
  'kernels/tiles': interleave + out_of_line,
  'kernels/centring': [],
  'pairwise/fused': [],
  'pairwise/strips': interleave,
  'pairwise/sums': [],
  'sorted/factors': [],
  'sorted/moments': [],
  'sorted/ordering': [],
  'sorted/quadrants': [],
  'sorted/spreads': [],
  'sorted/sweeps': [],
  'fourier/features': [],
  'fourier/normal': [],
  'fourier/pseudo_gradients': [],
  'surface/covariance': [],
  'surface/mean': [],
  'design/rows': [],
  'levels/counts': [],
  'levels/modes': [],
  'loops': [],
  'library/fourier': [],
  'library/gram': [],
  'library/hsic': [],
}

# The longest step comes first, so that the others run beside it.
bindings = custom_target(
  input: 'bindings/core.pyx', output: '_core.c', depfile: '_core.c.dep',
  command: cython + ['--module-name', 'kernsens._core', '@INPUT@', '-o', '@OUTPUT@'],
)

objects = []
foreach file, file_flags : files
  name = file.replace('/', '__')
  source = custom_target(
    input: file + '.pyx', output: name + '.c', depfile: name + '.c.dep',
    command: cython + ['--module-name', file.replace('/', '.'), '@INPUT@', '-o', '@OUTPUT@'],
  )
  foreach isa, isa_flags : file.startswith('library/') ? {'baseline': []} : instruction_sets
    unused_flag = '-D__pyx_module_is_main_@0@=ks_unused_@0@_@1@'.format(name, isa)  # its one global
    objects += static_library(
      name + '_' + isa, source,
      c_args: ['-DISA=' + isa, unused_flag] + arithmetic + no_module + file_flags + isa_flags,
      dependencies: python_headers, gnu_symbol_visibility: 'hidden', pic: true,
    )
  endforeach
endforeach
core = static_library('core', link_whole: objects)

py.extension_module(
  '_core', bindings, c_args: arithmetic + absent + ['-Wno-unused-function'], link_with: core,
  override_options: ['optimization=1'], install: true, subdir: 'kernsens',
)

# Cython writes the C headers beside the C source.
headers = py.get_install_dir() / 'kernsens/include'
capi = custom_target(
  input: 'bindings/capi.pyx', output: ['capi.c', 'capi.h', 'capi_api.h'], depfile: 'capi.c.dep',
  command: cython + ['--module-name', 'kernsens.capi', '@INPUT@', '-o', '@OUTPUT0@'],
  install: true, install_dir: [false, headers, headers],
)
py.extension_module(
  'capi', capi[0], c_args: '-Wno-unused-function', link_with: core, install: true, subdir: 'kernsens',
)
