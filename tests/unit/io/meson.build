unit_tests += {'io_datagram': files('datagram_test.c')}
