lib_sources += files(
  'detached_stream.c',
  'h1_departure.c',
  'h1_driver.c',
  'h1_serve.c',
  'h1_tunnel.c',
  'outbox.c',
  'proxy_header.c',
  'stream.c',
  'stream_serve.c',
  'tcp_listener.c',
)
if features['http2']
  lib_sources += files('h2_driver.c', 'h2_stream.c')
endif
if features['http3']
  lib_sources += files('h3_driver.c', 'h3_streams.c')
  lib_sources += files('quic_forward.c', 'quic_listener.c', 'quic_router.c')
else
  lib_sources += files('quic_absent.c')
endif
