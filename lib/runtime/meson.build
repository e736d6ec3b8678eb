lib_sources += files(
  'h1_driver.c',
  'h1_serve.c',
  'listeners.c',
  'port.c',
  'server.c',
  'tcp_connection.c',
  'worker.c',
)
