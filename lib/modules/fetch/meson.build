lib_sources += files('request.c', 'transfer.c', 'trust.c')
