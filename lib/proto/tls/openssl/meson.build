lib_sources += files(
  'block_cipher.c',
  'context.c',
  'credential.c',
  'digest.c',
  'error_queue.c',
  'failure.c',
  'library.c',
  'lock.c',
  'peer_certificates.c',
  'records.c',
  'resumption.c',
  'session.c',
  'signature.c',
  'signing.c',
)
if features['http3']
  lib_sources += files('quic.c')
endif
