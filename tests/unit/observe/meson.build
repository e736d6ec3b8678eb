unit_tests += {'observe_logs': files('observe_test.c')}
unit_tests += {'observe_metrics': files('../runtime/fixture.c', 'metrics_test.c')}
