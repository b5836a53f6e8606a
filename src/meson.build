directives = [
  '-X', 'language_level=3,cdivision=True,wraparound=False,initializedcheck=False',
  '-X', 'freethreading_compatible=True,autotestdict=False,show_performance_hints=False',
  '-I', meson.current_source_dir(),
]
unchecked = ['-X', 'boundscheck=False']

# Never -ffast-math: reassociation breaks the range reduction of exp and sin.
arithmetic = ['-fno-trapping-math', '-fno-math-errno', '-ffp-contract=fast']

# Unroll the loop over a tile's rows and interleave them, or each waits on its own polynomial.
interleave = meson.get_compiler('c').get_supported_arguments(
  '--param=max-completely-peeled-insns=800', '-fschedule-insns', '-fsched-pressure',
)

variants = {'baseline': []}
if host_machine.cpu_family() == 'x86_64'
  avx2 = ['-mavx2', '-mfma']
  variants += {
    'avx2': avx2,
    'avx512': avx2 + ['-mavx512f', '-mavx512dq', '-mavx512vl', '-mprefer-vector-width=512'],
  }
endif
if get_option('checked')
  variants += {'checked': ['-O1']}
endif

loops = {
  'elementary': 'simd/elementary', 'fourier': 'fourier/features', 'moments': 'sorted/moments',
  'ordering': 'sorted/ordering', 'quadrants': 'sorted/quadrants', 'surface': 'surface/mean',
  'sweeps': 'sorted/sweeps', 'tiles': 'pairwise/tiles',
}

foreach isa, flags : variants
  foreach source, path : loops
    name = source + '_' + isa
    py.extension_module(
      name, path + '.pyx',
      cython_args: directives + ['--module-name', 'kernsens._loops.' + name]
        + (isa == 'checked' ? [] : unchecked),
      c_args: arithmetic + (source == 'tiles' ? interleave : []) + flags,
      install: true, subdir: 'kernsens/_loops',
    )
  endforeach
endforeach

py.extension_module(
  'cpu', 'simd/cpu.pyx', cython_args: directives, install: true, subdir: 'kernsens/_loops',
)

# A target of its own, because Cython writes the C headers beside the C source.
capi = custom_target(
  input: 'library/capi.pyx',
  output: ['capi.c', 'capi.h', 'capi_api.h'],
  depfile: 'capi.c.dep',
  command: [
    meson.get_compiler('cython').cmd_array(), '-M', directives, unchecked,
    '-I', meson.project_source_root() / 'python', '--module-name', 'kernsens.capi',
    '@INPUT@', '-o', '@OUTPUT0@',
  ],
  install: true,
  install_dir: [false, py.get_install_dir() / 'kernsens/include', py.get_install_dir() / 'kernsens/include'],
)
py.extension_module('capi', capi[0], c_args: arithmetic, install: true, subdir: 'kernsens')
