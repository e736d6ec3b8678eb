unit_tests += {'runtime_worker': files('fixture.c', 'worker_test.c')}
