lib_sources += files('traceparent.c', 'tracing.c')
