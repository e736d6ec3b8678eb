# The table of modules, each with those that it needs. Their guards, filters and other actions run
# in this order. A module's calls.c is in every build, so that a call for one that is left out
# fails with a message. ACME and the fleet are first because each holds a snapshot, which must be
# released before the modules that the snapshot uses are stopped. ACME's thread calls the fleet.
module_table = [
  ['acme'],
  ['fleet'],
  ['tracing'],
  ['geo'],
  ['split_clients'],
  ['limits'],
  ['access'],
  ['auth_basic'],
  ['auth_request'],
  ['auth_delay'],
  ['referer'],
  ['secure_link'],
  ['logs'],
  ['request_body'],
  ['topics', 'host'],
  ['websocket', 'host', 'topics'],
  ['static'],
  ['mirror'],
  ['autoindex', 'static'],
  ['proxy'],
  ['cgi'],
  ['webtransport_pass', 'proxy'],
  ['webtransport', 'host', 'topics'],
  ['metrics'],
  ['status'],
  ['empty_gif'],
  ['host'],
  ['certificate_files'],
  ['store'],
  ['cache'],
  ['browser'],
  ['gunzip', 'compress'],
  ['addition'],
  ['sub_filter'],
  ['ssi'],
  ['compress'],
  ['sticky'],
  ['userid'],
  ['headers'],
  ['grpc', 'proxy'],
  ['trailers'],
  ['limit_rate'],
  ['config_file'],
  ['self_signed'],
  ['timers'],
  ['fetch', 'host'],
  ['relays'],
]

module_names = []
wanted = get_option('modules')
foreach row : module_table
  module_names += row[0]
  if row[0] in get_option('modules') or 'all' in get_option('modules')
    wanted += row
  endif
endforeach
foreach name : get_option('modules') + get_option('without_modules')
  assert(name in module_names + 'all', 'There is no module "@0@": use @1@'.format(name, ', '.join(module_names)))
endforeach
unwanted = get_option('without_modules') + (features['acme'] ? [] : ['acme'])
unwanted += features['http2'] ? [] : ['grpc']
unwanted += features['http3'] ? [] : ['webtransport_pass']
unwanted += features['gzip'] ? [] : ['gunzip']
unwanted += features['tls'] ? [] : ['certificate_files', 'self_signed']

built_modules = []
module_rows = []
module_number = 0
foreach row : module_table
  name = row[0]
  is_built = name in wanted
  foreach needed : row
    is_built = is_built and needed not in unwanted
  endforeach
  module_number += 1
  feature_macros.set('MODULE_' + name.to_upper(), module_number)
  feature_macros.set10('HAS_MODULE_' + name.to_upper(), is_built)
  if import('fs').exists(name / 'calls.c')
    lib_sources += files(name / 'calls.c')
  endif
  if is_built
    built_modules += name
    module_rows += 'X(@0@, @1@)'.format(module_number, name)
    subdir(name)
  endif
endforeach
# Without these modules nothing can reach an upstream, so the core's code for upstreams is left out.
has_upstreams = false
foreach name : ['proxy', 'cgi', 'fetch', 'relays']
  has_upstreams = has_upstreams or name in built_modules
endforeach
feature_macros.set10('HAS_UPSTREAMS', has_upstreams)
feature_macros.set('MODULE_COUNT', module_number + 1)
feature_macros.set('MODULE_NAMES', '"", "' + '", "'.join(module_names) + '"')
feature_macros.set('FOR_EACH_BUILT_MODULE(X)', ' '.join(module_rows + ' '))
