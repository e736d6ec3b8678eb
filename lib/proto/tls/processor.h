/* wolfSSL picks an algorithm's code for the processor at its first use, with no lock. */
#pragma once

/* Has it pick them all now, before there are workers to race for it. */
void processor_detect(void);
