# cmocka, for the unit tests on Windows.
project('cmocka', 'c', version: '1.1.7', license: 'Apache-2.0')

includes = include_directories('include', is_system: true)
cmocka_dep = declare_dependency(
  include_directories: includes,
  compile_args: '-DCMOCKA_STATIC',
  link_with: static_library(
    'cmocka',
    'src/cmocka.c',
    c_args: [
      '-w',
      '-DCMOCKA_STATIC',
      '-DHAVE_INTTYPES_H',
      '-DHAVE_MALLOC_H',
      '-DHAVE_SIGNAL_H',
      '-DHAVE_SNPRINTF',
      '-DHAVE_VSNPRINTF',
      '-DHAVE_GCC_THREAD_LOCAL_STORAGE',
    ],
    include_directories: includes,
    override_options: ['c_std=gnu11', 'werror=false'],
  ),
)
