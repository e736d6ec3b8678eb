lib_sources += files(
  'accept.c',
  'admission.c',
  'connections.c',
  'eviction.c',
  'handoff.c',
  'host_work.c',
  'listener.c',
  'mailbox.c',
  'reclaim.c',
  'shared_listener.c',
  'tcp_connection.c',
  'tunnel.c',
)
