lib_sources += files(
  'attempts.c',
  'gateway.c',
  'pacing.c',
  'request_body.c',
  'response.c',
  'response_body.c',
  'settings.c',
  'target.c',
  'variables.c',
)
