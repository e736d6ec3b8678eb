# Each folder adds its files to `lib_sources`, and any system library to `lib_deps`.
lib_sources = []
feature_macros = configuration_data()

subdir('base')
subdir('proto/tls')
subdir('regex')
subdir('http')
subdir('proto/cgi')
subdir('proto/fastcgi')
subdir('proto/grpc')
subdir('proto/h1')
subdir('proto/h2')
subdir('proto/multipart')
subdir('proto/preread')
subdir('proto/proxy_protocol')
subdir('proto/quic_lb')
subdir('proto/quic')
subdir('proto/h3')
subdir('proto/resp')
subdir('proto/websocket')
subdir('proto/webtransport')
subdir('io')
subdir('metrics')
subdir('loop')
subdir('spool')
subdir('config')
subdir('files')
subdir('upstream')
subdir('exchange')
subdir('gateway')
subdir('pipeline')
subdir('sites')
subdir('modules')
if 'config_file' in built_modules
  subdir('reader')
endif
subdir('worker')
subdir('frontend')
subdir('l4')
subdir('server')

feature_macros.set_quoted('PROJECT_VERSION', meson.project_version())
foreach feature, enabled : features
  feature_macros.set10('FEATURE_' + feature.to_upper(), enabled)
endforeach
configure_file(output: 'edge_features.h', configuration: feature_macros)

lto = get_option('lto') and optimised and not sanitized and cc.get_id() == 'gcc'
lto = lto and is_elf and not get_option('b_coverage')
# The objects keep their machine code too, so that the unit tests link without the optimiser.
# That doubles the time to compile them, which the presets are spared.
lto_args = is_for_size and not get_option('tests') ? ['-flto'] : ['-flto', '-ffat-lto-objects']
private_includes = [include_directories('.'), public_includes]

internal_archive = static_library(
  'edge_internal',
  lib_sources,
  c_args: lto ? lto_args : [],
  include_directories: private_includes,
  dependencies: [bundled_headers, lib_deps],
  gnu_symbol_visibility: 'hidden',
  pic: true,
)

# Every internal name, for unit tests and fuzzers.
internal_dep = declare_dependency(
  include_directories: private_includes,
  link_with: [internal_archive, bundled_archives],
  link_args: lto ? '-fno-lto' : [],
  dependencies: [bundled_headers, lib_deps],
)

if is_macos
  # Every name but edge_* has hidden visibility, which keeps it out of the shared library.
  contents = {'link_whole': internal_archive, 'link_with': bundled_archives}
  sealed_object = []
  libedge_static = static_library(
    'edge',
    link_whole: [internal_archive, bundled_archives],
    dependencies: lib_deps,
    install: true,
  )
else
  # A DLL would otherwise export the names of the static libraries in it too, such as zlib's.
  contents = {'link_args': is_windows ? ['-Wl,--exclude-libs,ALL'] : []}
  # Static names that two files share would otherwise share a section, and keep each other's code in.
  keep_apart = '-Wl,--unique=.text.*,--unique=.rodata.*,--unique=.data.rel.ro.*'
  keep_apart = is_for_size and is_elf ? cc.get_supported_link_arguments(keep_apart) : []
  # Both libraries are made of one object, which holds our code and the bundled libraries and has no
  # global name but edge_*. So a host can link its own libev or wolfSSL, even statically.
  merged_object = custom_target(
    input: [internal_archive, bundled_archives],
    output: 'merged.o',
    command: [
      cc.cmd_array(),
      '-r',
      '-nostdlib',
      lto ? ['-flto=auto', '-flinker-output=nolto-rel', '-fPIC', code_generation] : [],
      keep_apart,
      ['-o', '@OUTPUT@'],
      ['-Wl,--whole-archive', '@INPUT0@', '-Wl,--no-whole-archive'],
      ['-Wl,--start-group', bundled_archives, '-Wl,--end-group'],
      # A host's own link would otherwise have to name mingw-w64's library for stack protection.
      is_windows ? ['-static', '-lssp'] : [],
      is_windows ? ['-T', files('io/windows/merge.ld')] : [],
    ],
  )
  sealed_object = custom_target(
    input: merged_object,
    output: 'edge.o',
    command: [
      find_program('objcopy'),
      ['--wildcard', '--keep-global-symbol=edge_*'],
      # llhttp asks there for its names to be exported. With no such request, a DLL exports all globals.
      is_windows ? '--remove-section=.drectve' : [],
      ['@INPUT@', '@OUTPUT@'],
    ],
  )
  libedge_static = static_library('edge', sealed_object, dependencies: lib_deps, install: true)
endif
libedge_shared = shared_library(
  'edge',
  sealed_object,
  dependencies: lib_deps,
  link_language: 'c',
  version: meson.project_version(),
  install: true,
  kwargs: contents,
)

# Brotli's pkg-config file forgets libm, and in a static link ours comes too early to serve it.
for_brotli = features['brotli'] and is_elf ? ['-Wl,-u,log2'] : []
import('pkgconfig').generate(
  libedge_shared,
  name: 'libedge',
  filebase: 'libedge',
  libraries_private: for_brotli + lib_deps,
  description: 'An embeddable web server and reverse proxy',
)

subdir('cmake')

# What a host sees: the public headers and the static library.
libedge_dep = declare_dependency(
  include_directories: public_includes,
  link_with: libedge_static,
  link_args: optional_links,
)
meson.override_dependency('libedge', libedge_dep)
