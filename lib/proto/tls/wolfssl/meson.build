lib_sources += files(
  'block_cipher.c',
  'cached_sessions.c',
  'certificate_request.c',
  'client_tickets.c',
  'context.c',
  'credential.c',
  'digest.c',
  'early_data.c',
  'failure.c',
  'leftovers.c',
  'lock.c',
  'name_warning.c',
  'peer_certificates.c',
  'processor.c',
  'records.c',
  'schemes.c',
  'second_hello.c',
  'session.c',
  'signature.c',
  'signing.c',
  'stand_in.c',
  'tickets.c',
)
if features['http3']
  lib_sources += files('quic_handshake.c', 'quic_protection.c')
endif
if ipsec_mb.found()
  lib_sources += files('ipsec_mb.c')
endif
