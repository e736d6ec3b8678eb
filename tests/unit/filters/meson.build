unit_tests += {'filters_copies': files('copies_test.c')}
if features['gzip']
  unit_tests += {'filters_encoders': files('encoders_test.c')}
endif
