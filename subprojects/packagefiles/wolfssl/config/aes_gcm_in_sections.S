/*
 * wolfSSL's AES-GCM assembly, with a section for each function, so that the linker drops those that
 * nothing calls. The file always has its AVX code, which a build for size never chooses.
 */
#ifdef __ELF__
#define JOIN(a, b) a##b
#define NUMBERED(number) JOIN(aes_gcm_, number)
/* Each function starts with the directive `.text`, which this rewrites. */
#define text section .text.NUMBERED(__COUNTER__), "ax", @progbits
#endif

#include "wolfcrypt/src/aes_gcm_asm.S"
