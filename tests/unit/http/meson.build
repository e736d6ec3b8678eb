unit_tests += {'http_field_section': files('field_section_test.c')}
unit_tests += {'http_response_section': files('response_section_test.c')}
unit_tests += {'http_uri': files('uri_test.c'), 'http_negotiation': files('negotiation_test.c')}
