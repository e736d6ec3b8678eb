lib_sources += files('commands.c', 'module.c', 'page.c', 'scanner.c', 'values.c')
