unit_tests += {'host_calls': files('../runtime/fixture.c', 'host_test.c')}
