if 'cache' in built_modules
  unit_tests += {'cache_rules': files('rules_test.c'), 'cache_store': files('store_test.c')}
endif
if 'cache' in built_modules and 'proxy' in built_modules and 'host' in built_modules
  unit_tests += {
    'cache_calls': server_fixture + files('calls_test.c'),
    'cache_model': server_fixture + files('model_oracle.c', 'model_test.c'),
  }
endif
