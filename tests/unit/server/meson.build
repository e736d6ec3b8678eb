unit_tests += {'server_worker': server_fixture + files('worker_test.c')}
unit_tests += {'server_relay': server_fixture + files('relay_test.c')}
unit_tests += {'api_calls': files('api_test.c')}
