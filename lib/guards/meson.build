lib_sources += files(
  'auth_request.c',
  'basic_auth.c',
  'guards.c',
  'limits.c',
  'passwords.c',
  'real_ip.c',
  'store.c',
  'tally.c',
)
