lib_sources += files(
  'alphabet.c',
  'classes.c',
  'compile.c',
  'dfa.c',
  'literal.c',
  'match.c',
  'prefilter.c',
  'program.c',
  'quantifier.c',
  'regex.c',
  'sweep.c',
  'syntax.c',
)
