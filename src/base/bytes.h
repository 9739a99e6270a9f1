/* Little-endian numbers at any alignment, for everything that crosses between processes. */
#ifndef PLAIT_BASE_BYTES_H
#define PLAIT_BASE_BYTES_H

#include <stdint.h>
#include <string.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "plait sends elements as they lie in memory, and so needs a little-endian CPU"
#endif

#define DEFINE_LOAD_AND_STORE(bits)                                                                \
    static inline uint##bits##_t load_u##bits(const void *from)                                    \
    {                                                                                              \
        uint##bits##_t value;                                                                      \
        memcpy(&value, from, sizeof value);                                                        \
        return value;                                                                              \
    }                                                                                              \
    static inline void store_u##bits(void *to, uint##bits##_t value)                               \
    {                                                                                              \
        memcpy(to, &value, sizeof value);                                                          \
    }

DEFINE_LOAD_AND_STORE(16)
DEFINE_LOAD_AND_STORE(32)
DEFINE_LOAD_AND_STORE(64)

#endif
