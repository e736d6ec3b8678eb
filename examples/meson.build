foreach example : ['admin', 'appliance', 'gateway', 'hello', 'matchmaker']
  executable(example, example + '.c', dependencies: libedge_dep)
endforeach

foreach example : ['echo', 'game']
  executable(
    example,
    example + '.c',
    'stream_echo.c',
    dependencies: [libedge_dep, posix_threads],
  )
endforeach

libuv = dependency('libuv', required: false, include_type: 'system')
if libuv.found()
  executable('libuv', 'libuv.c', c_args: '-D_GNU_SOURCE', dependencies: [libedge_dep, libuv])
endif

if add_languages('cpp', required: false, native: false)
  executable('cpp_host', 'cpp_host.cpp', dependencies: libedge_dep, override_options: 'cpp_std=c++17')
endif
