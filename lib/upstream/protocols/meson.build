lib_sources += files('cgi_client.c', 'h1_client.c', 'stream_client.c')
lib_sources += features['http2'] ? files('h2_client.c') : []
if features['http3']
  lib_sources += files('h3_client.c', 'quic_socket.c', 'webtransport_client.c')
endif
