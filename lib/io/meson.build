lib_sources += files('authorities.c', 'heap.c', 'host_backend.c', 'native_address.c', 'splice.c')
lib_sources += files(features['dns'] ? 'dns.c' : 'dns_absent.c')
subdir(is_windows ? 'windows' : 'posix')
