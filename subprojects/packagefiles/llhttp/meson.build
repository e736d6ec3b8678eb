# llhttp, from its generated C. libedge's meson.build compiles `sources`.
project('llhttp', 'c', version: '9.4.3', license: 'MIT')

sources = files('src/api.c', 'src/http.c', 'src/llhttp.c')
private_args = []
headers = declare_dependency(include_directories: include_directories('include', is_system: true))

licence = import('fs').exists('LICENSE-MIT') ? 'LICENSE-MIT' : 'LICENSE'
install_data(licence, install_dir: get_option('datadir') / 'licenses/libedge/llhttp')
