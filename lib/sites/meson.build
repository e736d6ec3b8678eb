lib_sources += files(
  'bindings.c',
  'compile.c',
  'listener_options.c',
  'quic.c',
  'site_tls.c',
  'warnings.c',
)
