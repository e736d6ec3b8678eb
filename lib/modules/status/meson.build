lib_sources += files('page.c', 'report.c', 'servers.c', 'writer.c')

# The page goes into the library as a list of its lines.
page_text = import('fs').read('page.html').replace('\\', '\\\\').replace('"', '\\"')
page_macros = configuration_data()
page_macros.set('STATUS_PAGE_LINES', '"' + '\\n", "'.join(page_text.split('\n')) + '"')
configure_file(output: 'page_lines.h', configuration: page_macros)
