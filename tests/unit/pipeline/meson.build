tracer = upstream_scene + files('tracer.c')
unit_tests += {
  'pipeline_guards': tracer + files('guards_test.c'),
  'pipeline_phases': tracer + files('phases_test.c'),
  'pipeline_rules': files('rules_test.c'),
  'pipeline_subrequest': tracer + files('subrequest_test.c'),
  'pipeline_tunnel': upstream_scene + files('tunnel_test.c'),
}
