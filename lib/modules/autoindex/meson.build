lib_sources += files('autoindex.c', 'listing.c', 'listing_page.c')
