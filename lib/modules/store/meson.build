lib_sources += files('store.c', 'stored_body.c')
