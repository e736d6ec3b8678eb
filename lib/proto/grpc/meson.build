lib_sources += files('grpc.c')
