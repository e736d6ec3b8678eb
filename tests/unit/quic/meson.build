if features['tls']
  unit_tests += {'quic_lb': files('quic_lb_test.c')}
endif
if features['http3']
  unit_tests += {
    'h3_frame': files('frame_test.c'),
    'h3_session': files('session_test.c', 'peer.c', '../tls/certificates.c'),
    'quic_endpoint': files('endpoint_test.c', 'peer.c'),
    'quic_pacer': files('pacer_test.c'),
    'webtransport': files('webtransport_test.c', 'peer.c', '../tls/certificates.c'),
  }
endif
