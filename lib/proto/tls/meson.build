if features['tls']
  lib_sources += files(
    'alerts.c',
    'ciphers.c',
    'client.c',
    'context.c',
    'credential.c',
    'digest.c',
    'groups.c',
    'negotiation.c',
    'offer.c',
    'peer_certificates.c',
    'protocols.c',
    'resumption/resumption.c',
    'resumption/session_cache.c',
    'resumption/ticket_keys.c',
    'review.c',
    'server.c',
    'session.c',
    'slot.c',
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
    'x509/writer.c',
    'x509/x509.c',
  )
  if features['http3']
    lib_sources += files('quic_parameters.c')
  endif
  subdir(tls_library)
else
  lib_sources += files('absent.c')
endif
lib_sources += files('certificate.c', 'der.c', 'hello.c', 'pem.c')
