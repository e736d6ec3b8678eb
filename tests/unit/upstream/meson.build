upstream_scene = server_fixture + files('scene.c')
unit_tests += {
  'upstream_selection': upstream_scene + files('selection_test.c'),
  'upstream_transaction': upstream_scene + files('transaction_test.c'),
}
if features['http2']
  unit_tests += {'upstream_http2': server_fixture + files('http2_test.c')}
endif
