lib_sources += files(
  'blocking.c',
  'clock.c',
  'error.c',
  'libev_backend.c',
  'native_address.c',
  'socket_open.c',
  'socket_transfer.c',
  'thread.c',
)
