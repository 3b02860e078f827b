project('emberline-sdk', 'c', 'cython',
  meson_version: '>=1.3',
  default_options: ['buildtype=release', 'b_ndebug=if-release'])

fs = import('fs')
py = import('python').find_installation(pure: false)
cython = find_program(meson.get_compiler('cython').cmd_array()[0])

# The files under src/emberline_sdk that Cython compiles. Each is installed as an extension alone.
kernels = [
  '_core/attributes.py',
  '_core/buffer.py',
  '_core/context.py',
  '_core/fence.py',
  '_core/log_encoder.py',
  '_core/log_message.py',
  '_core/log_queue.py',
  '_core/pool.py',
  '_core/queue.py',
  '_core/reader.py',
  '_core/span.py',
  '_core/span_queue.py',
  '_core/storage.py',
  '_core/ties.py',
  '_core/tracer.py',
  '_core/values.py',
  '_core/writer.py',
  '_export/datadog_encoder.py',
  '_export/geneva_encoder.py',
  '_export/geneva_row.py',
]

# Every compiler directive is here. Buffers are C pointers, so assertions check their bounds.
checks = get_option('checked') ? 'True' : 'False'
cython_flags = [
  '-3', '--depfile', '-I', meson.project_source_root() / 'src',
  '-X', f'boundscheck=@checks@,nonecheck=@checks@',
  '-X', 'wraparound=False,cdivision=True,binding=False,auto_pickle=False',
]
c_flags = get_option('checked') ? ['-O0'] : ['-DCYTHON_WITHOUT_ASSERTIONS']
# Without -mprfchw, x86 fetches memory that is about to be written as if it were only to be read.
c_flags += meson.get_compiler('c').get_supported_arguments('-mprfchw', '-fno-plt')

compiled = {}
foreach kernel : kernels
  compiled += {'emberline_sdk' / kernel: 'src/emberline_sdk' / kernel}
endforeach
if get_option('benchmarks')
  compiled += {'emberline_sdk_benchmarks/storage_cycle.py': 'benchmarks/storage_cycle.py'}
endif

foreach installed, source : compiled
  module = fs.replace_suffix(installed, '').replace('/', '.')
  c_source = custom_target(input: source, output: module + '.c', depfile: module + '.c.dep',
    command: [cython, cython_flags, '--module-name', module, '@INPUT@', '-o', '@OUTPUT@'])
  py.extension_module(fs.stem(installed), c_source, c_args: c_flags,
    install: true, subdir: fs.parent(installed))
endforeach

install_subdir('src/emberline_sdk', install_dir: py.get_install_dir(),
  install_tag: 'python-runtime', exclude_files: kernels,
  exclude_directories: ['__pycache__', '_core/__pycache__', '_export/__pycache__',
    '_profile/__pycache__'])
