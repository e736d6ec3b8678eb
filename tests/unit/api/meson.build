unit_tests += {
  'api_calls': files('api_test.c'),
  'api_rules': files('rules_test.c'),
}
