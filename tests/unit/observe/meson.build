unit_tests += {'observe_logs': files('observe_test.c')}
