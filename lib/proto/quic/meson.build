if features['http3']
  lib_sources += files(
    'admission.c',
    'connection.c',
    'datagram_queue.c',
    'datagrams.c',
    'endpoint.c',
    'handshake.c',
    'internals.c',
    'output.c',
    'pacer.c',
    'path.c',
    'recovery.c',
    'stream_order.c',
    'stream_receive.c',
    'stream_send.c',
    'tokens.c',
  )
endif
