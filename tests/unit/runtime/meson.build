unit_tests += {
  'runtime_options': files('fixture.c', 'options_test.c'),
  'runtime_worker': files('fixture.c', 'worker_test.c'),
}
