# nghttp2's library. libedge's meson.build compiles `sources`.
project('nghttp2', 'c', version: '1.70.0', license: 'MIT')

sources = files('lib/sfparse.c')
foreach name : [
  'alpn', 'buf', 'callbacks', 'debug', 'extpri', 'frame', 'hd', 'hd_huffman', 'hd_huffman_data',
  'helper', 'http', 'map', 'mem', 'option', 'outbound_item', 'pq', 'priority_spec', 'queue',
  'ratelim', 'rcbuf', 'session', 'stream', 'submit', 'time', 'version',
]
  sources += files('lib/nghttp2_@0@.c'.format(name))
endforeach

private_args = ['-D_GNU_SOURCE', '-DBUILDING_NGHTTP2']
# Its limits on resets and glitches refill by the clock that is named here.
if host_machine.system() == 'windows'
  private_args += ['-DHAVE_WINDOWS_H', '-DHAVE_GETTICKCOUNT64']
else
  private_args += ['-DHAVE_ARPA_INET_H', '-DHAVE_NETINET_IN_H']
  private_args += ['-DHAVE_CLOCK_GETTIME', '-DHAVE_DECL_CLOCK_MONOTONIC=1']
endif
headers = declare_dependency(
  include_directories: include_directories('lib/includes', is_system: true),
  compile_args: '-DNGHTTP2_STATICLIB',
)

install_data('COPYING', install_dir: get_option('datadir') / 'licenses/libedge/nghttp2')
