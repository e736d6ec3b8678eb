# ngtcp2. libedge's meson.build compiles `sources`, and the one of `helpers` for its TLS library.
project('ngtcp2', 'c', version: '1.24.0', license: 'MIT')

cc = meson.get_compiler('c')

helpers = {'wolfssl': files('crypto/wolfssl/wolfssl.c'), 'ossl': files('crypto/ossl/ossl.c')}
sources = files('crypto/shared.c')
foreach name : [
  'acktr', 'addr', 'balloc', 'bbr', 'buf', 'callbacks', 'cc', 'cid', 'conn', 'conn_info', 'conv',
  'crypto', 'dcidtr', 'err', 'fmt', 'frame_chain', 'gaptr', 'idtr', 'ksl', 'log', 'map', 'mem',
  'objalloc', 'opl', 'path', 'pcg', 'pkt', 'pmtud', 'ppe', 'pq', 'pv', 'qlog', 'range',
  'ratelim', 'ringbuf', 'rob', 'rst', 'rtb', 'settings', 'str', 'strm', 'transport_params',
  'unreachable', 'vec', 'version', 'wf',
]
  sources += files('lib/ngtcp2_@0@.c'.format(name))
endforeach

# A connection's pools of objects would never shrink, and take 8 KB even when it is idle.
private_args = ['-D_GNU_SOURCE', '-DBUILDING_NGTCP2', '-DNOMEMPOOL']
# lib/proto/tls/wolfssl/quic_protection.c has these, and says why.
foreach name : ['extract', 'expand']
  private_args += '-DwolfSSL_quic_hkdf_@0@=wolf_quic_hkdf_@0@'.format(name)
endforeach
foreach header : ['arpa/inet.h', 'netinet/in.h', 'unistd.h', 'byteswap.h', 'endian.h', 'sys/endian.h']
  if cc.has_header(header)
    private_args += '-DHAVE_' + header.underscorify().to_upper()
  endif
endforeach
foreach header, symbol : {'endian.h': 'be64toh', 'byteswap.h': 'bswap_64'}
  found = cc.has_header_symbol(header, symbol, args: '-D_GNU_SOURCE')
  private_args += '-DHAVE_DECL_@0@=@1@'.format(symbol.to_upper(), found.to_int())
endforeach
if host_machine.endian() == 'big'
  private_args += '-DWORDS_BIGENDIAN'
endif
if cc.has_function('explicit_bzero')
  private_args += '-DHAVE_EXPLICIT_BZERO'
endif

private_includes = include_directories('lib', 'crypto')
# lib/ is among these because some files of lib/proto/quic need the inside of a connection.
headers = declare_dependency(
  include_directories: include_directories('lib/includes', 'crypto/includes', 'lib', is_system: true),
  compile_args: ['-DNGTCP2_STATICLIB', '-DNGTCP2_BUNDLED'],
)

install_data('COPYING', install_dir: get_option('datadir') / 'licenses/libedge/ngtcp2')
