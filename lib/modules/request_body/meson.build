lib_sources += files('body_file.c', 'request_body.c')
