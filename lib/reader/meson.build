# The reader is a host of the library, like any other. It is not linked into libedge.
reader_sources = files(
  'diagnostics.c',
  'directives/accepted.c',
  'directives/access.c',
  'directives/acme.c',
  'directives/apply.c',
  'directives/blocks.c',
  'directives/cgi.c',
  'directives/compression.c',
  'directives/conditions.c',
  'directives/content.c',
  'directives/error_pages.c',
  'directives/files.c',
  'directives/http.c',
  'directives/listen.c',
  'directives/maps.c',
  'directives/observe.c',
  'directives/process.c',
  'directives/proxy.c',
  'directives/quic.c',
  'directives/refused.c',
  'directives/routing.c',
  'directives/stream.c',
  'directives/table.c',
  'directives/tls.c',
  'directives/upstream.c',
  'directives/values.c',
  'directives/visitors.c',
  'environment.c',
  'excerpt.c',
  'include.c',
  'parser.c',
  'pool.c',
  'reader.c',
  'source.c',
)

reader_includes = [include_directories('..'), public_includes]
reader_archive = static_library(
  'edge_reader',
  reader_sources,
  re2c.process('lexer.re'),
  # A library without the module for files refuses any root.
  c_args: '-DDEFAULT_ROOT=' + ('static' in built_modules ? '"html"' : 'NULL'),
  include_directories: reader_includes,
  build_by_default: false,
)
reader_dep = declare_dependency(include_directories: reader_includes, link_with: reader_archive)
