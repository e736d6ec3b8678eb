# nghttp3. libedge's meson.build compiles `sources`.
project('nghttp3', 'c', version: '1.15.0', license: 'MIT')

cc = meson.get_compiler('c')

sources = files('lib/sfparse/sfparse.c')
foreach name : [
  'balloc', 'buf', 'callbacks', 'conn', 'conv', 'debug', 'err', 'frame', 'gaptr', 'http', 'idtr',
  'ksl', 'map', 'mem', 'objalloc', 'opl', 'pq', 'qpack', 'qpack_huffman', 'qpack_huffman_data',
  'range', 'ratelim', 'rcbuf', 'ringbuf', 'settings', 'str', 'stream', 'tnode', 'unreachable',
  'vec', 'version',
]
  sources += files('lib/nghttp3_@0@.c'.format(name))
endforeach

private_args = ['-D_GNU_SOURCE', '-DBUILDING_NGHTTP3']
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
# nghttp2 carries its own release of sfparse, and both end up in one object.
foreach name : [
  'parser_init', 'parser_param', 'parser_dict', 'parser_list', 'parser_item',
  'parser_inner_list', 'unescape', 'base64decode', 'pctdecode',
]
  private_args += '-Dsfparse_@0@=nghttp3_sfparse_@0@'.format(name)
endforeach

headers = declare_dependency(
  include_directories: include_directories('lib/includes', is_system: true),
  compile_args: '-DNGHTTP3_STATICLIB',
)

install_data('COPYING', install_dir: get_option('datadir') / 'licenses/libedge/nghttp3')
