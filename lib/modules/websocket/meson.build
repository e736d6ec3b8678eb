lib_sources += files('handshake.c', 'output.c', 'socket_calls.c', 'websocket.c')
