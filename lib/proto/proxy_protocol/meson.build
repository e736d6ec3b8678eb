lib_sources += files('proxy_protocol.c')
