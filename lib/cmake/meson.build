# From the library's folder to the headers', so that the installed tree can be moved.
up_to_prefix = ''
foreach part : get_option('libdir').split('/')
  up_to_prefix += '../'
endforeach
foreach name : ['libedgeConfig.cmake', 'libedgeConfigVersion.cmake']
  configure_file(
    input: name + '.in',
    output: name,
    configuration: {
      'VERSION': meson.project_version(),
      'INCLUDEDIR': up_to_prefix / get_option('includedir'),
    },
    format: 'cmake@',
    install_dir: get_option('libdir') / 'cmake/libedge',
  )
endforeach
