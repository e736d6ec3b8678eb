if features['tls']
  foreach name : ['configuration', 'handshake', 'hello', 'records', 'resumption', 'verification']
    unit_tests += {'tls_' + name: files(name + '_test.c', 'pair.c') + test_certificates}
  endforeach
else
  unit_tests += {'tls_absent': files('absent_test.c')}
endif
if ipsec_mb.found()
  unit_tests += {'tls_ipsec_mb': files('wolfssl/ipsec_mb_test.c')}
endif
