lib_sources += files('event_streams.c', 'fan_out.c', 'publish.c', 'subscriptions.c')
