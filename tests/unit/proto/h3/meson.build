if features['http3']
  unit_tests += {'h3_frame': files('frame_test.c')}
  unit_tests += {'h3_session': quic_peer + test_certificates + files('session_test.c')}
  unit_tests += {'h3_priority': quic_peer + test_certificates + files('priority_test.c')}
endif
