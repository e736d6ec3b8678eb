unit_tests += {
  'regex_match': files('match_test.c'),
  'regex_refusal': files('refusal_test.c'),
}

# Building doesn't need PCRE2, but the suite doesn't pass without the comparison.
pcre2 = dependency('libpcre2-8', required: false, include_type: 'system')
if pcre2.found()
  regex_pcre2 = executable('regex_pcre2', 'pcre2_test.c', dependencies: [internal_dep, cmocka, pcre2])
  test('regex_pcre2', regex_pcre2, suite: 'unit', timeout: 120)
elif 'regex_pcre2' not in excused
  test(
    'regex_pcre2',
    find_program('sh'),
    args: ['-c', 'echo "PCRE2 is missing: run scripts/setup test, then reconfigure"; exit 1'],
    suite: 'unit',
  )
endif
