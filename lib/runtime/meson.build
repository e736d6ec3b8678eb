lib_sources += files(
  'h1_driver.c',
  'h1_serve.c',
  'inbox.c',
  'listeners.c',
  'port.c',
  'server.c',
  'stream.c',
  'stream_serve.c',
  'tcp_connection.c',
  'worker.c',
)
if features['http2']
  lib_sources += files('h2_driver.c', 'h2_stream.c')
endif
