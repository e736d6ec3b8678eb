lib_sources += files(
  'file_body.c',
  'file_choice.c',
  'file_lookup.c',
  'file_response.c',
  'metrics.c',
  'proxy.c',
  'proxy_receive.c',
  'proxy_request.c',
  'proxy_send.c',
  'reply.c',
  'static.c',
  'try_files.c',
)
