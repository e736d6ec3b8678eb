unit_tests += {'loop_scheduler': files('scheduler_test.c')}
