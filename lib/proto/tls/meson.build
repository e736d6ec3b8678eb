if features['tls']
  lib_sources += files(
    'block_cipher.c',
    'ciphers.c',
    'client.c',
    'context.c',
    'credentials.c',
    'failure.c',
    'groups.c',
    'hello.c',
    'protocols.c',
    'server.c',
    'session.c',
    'ticket_keys.c',
    'tickets.c',
  )
else
  lib_sources += files('absent.c')
endif
