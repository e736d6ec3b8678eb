if features['tls']
  lib_sources += files(
    'block_cipher.c',
    'ciphers.c',
    'client.c',
    'client_certificates.c',
    'context.c',
    'credentials.c',
    'digest.c',
    'failure.c',
    'groups.c',
    'hello.c',
    'holding.c',
    'processor.c',
    'protocols.c',
    'server.c',
    'session.c',
    'signing.c',
    'slot.c',
    'ticket_keys.c',
    'tickets.c',
  )
else
  lib_sources += files('absent.c')
endif
lib_sources += files('certificate.c', 'der.c', 'pem.c')
