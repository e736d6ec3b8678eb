lib_sources += files('split_clients.c')
