# It uses the library's own HTTP/3 client, which is internal.
if features['http3'] and host_machine.system() == 'linux'
  executable('webtransport_load', 'webtransport_load.c', dependencies: internal_dep)
endif

executable('frame_host', 'frame_host.c', c_args: '-D_POSIX_C_SOURCE=200809L', dependencies: libedge_dep)

if cc.has_function('epoll_pwait2')
  executable('http_load', 'http_load.c', c_args: '-D_GNU_SOURCE')
  executable('floor', 'hosts/floor.c', c_args: '-D_GNU_SOURCE')
endif

# Their peers in hosts/ are compiled by bench/run, which installs the libraries for them.
foreach name : ['edge_host', 'game_host']
  executable(name, 'hosts' / name + '.c', c_args: '-D_POSIX_C_SOURCE=200809L', dependencies: libedge_dep)
endforeach
