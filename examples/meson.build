foreach example : ['gateway', 'hello']
  executable(example, example + '.c', dependencies: libedge_dep)
endforeach

libuv = dependency('libuv', required: false, include_type: 'system')
if libuv.found()
  executable('libuv', 'libuv.c', c_args: '-D_GNU_SOURCE', dependencies: [libedge_dep, libuv])
endif
