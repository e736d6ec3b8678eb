unit_tests += {'io_datagram': files('datagram_test.c')}
if is_windows
  unit_tests += {'io_windows': files('windows_test.c')}
endif
