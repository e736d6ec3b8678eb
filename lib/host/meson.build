lib_sources += files(
  'answering.c',
  'changes.c',
  'handle.c',
  'handler.c',
  'hooks.c',
  'parcel.c',
  'reading.c',
  'request.c',
  'response.c',
  'websocket.c',
  'websocket_calls.c',
  'websocket_handshake.c',
)
