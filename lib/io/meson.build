lib_sources += files(
  'appender.c',
  'blocking.c',
  'clock.c',
  'datagram_open.c',
  'datagram_transfer.c',
  'error.c',
  'file_open.c',
  'file_read.c',
  'libev_backend.c',
  'memory_backend.c',
  'native_address.c',
  'socket_open.c',
  'socket_transfer.c',
  'splice.c',
  'thread.c',
)
lib_sources += files(features['dns'] ? 'dns.c' : 'dns_absent.c')
