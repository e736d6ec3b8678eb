if features['tls']
  unit_tests += {'quic_lb': files('quic_lb_test.c')}
endif
