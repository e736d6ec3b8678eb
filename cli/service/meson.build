places = configuration_data({
  'bindir': get_option('prefix') / get_option('bindir'),
  'sysconfdir': get_option('prefix') / get_option('sysconfdir'),
})
unit = configure_file(input: 'edge.service.in', output: 'edge.service', configuration: places)
install_data(unit, 'edge.socket', install_dir: 'lib/systemd/system')
# As examples, since installing must never overwrite an operator's own.
install_data('edge.conf', 'logrotate', install_dir: get_option('datadir') / 'edge')
