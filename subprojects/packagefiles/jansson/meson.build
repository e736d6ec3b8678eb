# Jansson for Windows. libedge's meson.build compiles `sources`.
project('jansson', 'c', version: '2.14', license: 'MIT')

sources = []
foreach name : [
  'dump', 'error', 'hashtable', 'hashtable_seed', 'load', 'memory', 'pack_unpack', 'strbuffer',
  'strconv', 'utf', 'value',
]
  sources += files('src/@0@.c'.format(name))
endforeach

configure_file(
  input: 'src/jansson_config.h.in',
  output: 'jansson_config.h',
  configuration: {
    'json_inline': 'inline',
    'json_have_long_long': 1,
    'json_have_localeconv': 1,
    'json_have_atomic_builtins': 1,
    'json_have_sync_builtins': 1,
    'var': 'var', # A comment in the file has this.
  },
)

configure_file(
  output: 'jansson_private_config.h',
  configuration: {'HAVE_STDINT_H': 1, 'HAVE_ATOMIC_BUILTINS': 1, 'USE_WINDOWS_CRYPTOAPI': 1},
)

private_args = ['-DHAVE_CONFIG_H']
headers = declare_dependency(include_directories: include_directories('.', 'src', is_system: true))

install_data('LICENSE', install_dir: get_option('datadir') / 'licenses/libedge/jansson')
