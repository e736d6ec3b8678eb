unit_tests += {'http_field_section': files('field_section_test.c')}
