lib_sources += files('browser.c')
