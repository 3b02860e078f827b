project('emberline', 'c', 'cython',
  meson_version: '>=1.3',
  default_options: ['buildtype=release', 'b_ndebug=if-release'])

fs = import('fs')
py = import('python').find_installation(pure: false)
cython = find_program(meson.get_compiler('cython').cmd_array()[0])

# The files under src/emberline that Cython compiles. Each is installed as an extension alone.
kernels = [
  'model/interner.py',

  # formats
  'formats/call_tree.py',
  'formats/folded.py',
  'formats/folded_writer.py',
  'formats/ids.py',
  'formats/output.py',
  'formats/jfr_constants.py',
  'formats/jfr_metadata.py',
  'formats/jfr_recording.py',
  'formats/jfr_values.py',
  'formats/json_output.py',
  'formats/json_wire.py',
  'formats/messages.py',
  'formats/otlp_details.py',
  'formats/otlp_records.py',
  'formats/pprof_decoder.py',
  'formats/pprof_labels.py',
  'formats/pprof_locations.py',
  'formats/pprof_tables.py',
  'formats/pprof_writer.py',
  'formats/stack_subset.py',
  'formats/wire.py',

  # query
  'query/stack_sums.py',

  # server
  'server/pyroscope/encode.py',
  'server/pyroscope/transcode.py',

  # tree
  'tree/children.py',
  'tree/cutoff.py',
  'tree/descent.py',
  'tree/details.py',
  'tree/freeze.py',
  'tree/heap.py',
  'tree/layout.py',
  'tree/lookahead.py',
  'tree/merge.py',
  'tree/names.py',
  'tree/stack_cache.py',
  'tree/stack_tree.py',
  'tree/tabulate.py',
  'tree/walk.py',
  'tree/weigh.py',
]

# Every compiler directive is here, for the kernels and the baselines alike.
checks = get_option('checked') ? 'True' : 'False'
cython_flags = [
  '-3', '--depfile', '-I', meson.project_source_root() / 'src',
  '-I', meson.project_source_root(),
  '-X', f'boundscheck=@checks@,initializedcheck=@checks@',
  '-X', 'wraparound=False,cdivision=True,binding=False,auto_pickle=False,show_performance_hints=False',
]
c_flags = get_option('checked') ? ['-O1'] : []

# Cython's memoryview support, compiled once and not into every kernel.
runtime = custom_target(output: '_cython_runtime.c',
  command: [cython, '-3', '--generate-shared', '@OUTPUT@'])
py.extension_module('_cython_runtime', runtime, c_args: ['-O1'],
  install: true, subdir: 'emberline')

compiled = {}
foreach kernel : kernels
  compiled += {'emberline' / kernel: 'src/emberline' / kernel}
endforeach
if get_option('baselines')
  foreach name : ['full_pass', 'sibling_scan']
    compiled += {f'emberline_baselines/@name@.py': f'benchmarks/compiled/@name@.py'}
  endforeach
endif

foreach installed, source : compiled
  module = fs.replace_suffix(installed, '').replace('/', '.')
  c_source = custom_target(input: source, output: module + '.c', depfile: module + '.c.dep',
    command: [cython, cython_flags, '--shared', 'emberline._cython_runtime',
      '--module-name', module, '@INPUT@', '-o', '@OUTPUT@'])
  py.extension_module(fs.stem(installed), c_source, c_args: c_flags,
    install: true, subdir: fs.parent(installed))
endforeach

install_subdir('src/emberline', install_dir: py.get_install_dir(), install_tag: 'python-runtime',
  exclude_files: kernels,
  exclude_directories: ['__pycache__'])
