public_includes = include_directories('.')
install_subdir('edge', install_dir: get_option('includedir'))
