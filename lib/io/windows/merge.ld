/*
 * For the link that merges the library into one object. GNU ld sorts a section called .pdata even
 * then, and leaves its relocations behind, which ruins the tables for unwinding. Under this name
 * the section is left alone until the final link.
 */
SECTIONS
{
    .pdata$edge 0 : { *(.pdata) }
}
INSERT BEFORE .pdata;
