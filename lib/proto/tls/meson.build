if features['tls']
  lib_sources += files(
    'ciphers.c',
    'client.c',
    'context.c',
    'credential.c',
    'groups.c',
    'negotiation.c',
    'offer.c',
    'peer_certificates.c',
    'protocols.c',
    'resumption.c',
    'review.c',
    'server.c',
    'session.c',
    'session_cache.c',
    'slot.c',
    'ticket_keys.c',
    'x509/algorithm.c',
    'x509/crl.c',
    'x509/extension.c',
    'x509/host.c',
    'x509/name.c',
    'x509/name_constraints.c',
    'x509/path.c',
    'x509/policies.c',
    'x509/search.c',
    'x509/trust.c',
    'x509/x509.c',
  )
  subdir('wolfssl')
else
  lib_sources += files('absent.c')
endif
lib_sources += files('certificate.c', 'der.c', 'hello.c', 'pem.c')
