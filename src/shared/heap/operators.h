/* C++'s allocation operators, which are wrapped like the rows of entry_points.h. */
#pragma once

#define NOTHROW , const void *tag
#define ALIGNED , size_t alignment
#define SIZED , size_t bytes

/* A row has the mangled name, the alignment, and the parameters and arguments after the first. */
#define NEW_OPERATORS(X)                                                                           \
    X(_Znwm, 0, (), ())                                                                            \
    X(_Znam, 0, (), ())                                                                            \
    X(_ZnwmRKSt9nothrow_t, 0, (NOTHROW), (, tag))                                                  \
    X(_ZnamRKSt9nothrow_t, 0, (NOTHROW), (, tag))                                                  \
    X(_ZnwmSt11align_val_t, alignment, (ALIGNED), (, alignment))                                   \
    X(_ZnamSt11align_val_t, alignment, (ALIGNED), (, alignment))                                   \
    X(_ZnwmSt11align_val_tRKSt9nothrow_t, alignment, (ALIGNED NOTHROW), (, alignment, tag))        \
    X(_ZnamSt11align_val_tRKSt9nothrow_t, alignment, (ALIGNED NOTHROW), (, alignment, tag))

#define DELETE_OPERATORS(X)                                                                        \
    X(_ZdlPv, 0, (), ())                                                                           \
    X(_ZdaPv, 0, (), ())                                                                           \
    X(_ZdlPvm, 0, (SIZED), (, bytes))                                                              \
    X(_ZdaPvm, 0, (SIZED), (, bytes))                                                              \
    X(_ZdlPvRKSt9nothrow_t, 0, (NOTHROW), (, tag))                                                 \
    X(_ZdaPvRKSt9nothrow_t, 0, (NOTHROW), (, tag))                                                 \
    X(_ZdlPvSt11align_val_t, 0, (ALIGNED), (, alignment))                                          \
    X(_ZdaPvSt11align_val_t, 0, (ALIGNED), (, alignment))                                          \
    X(_ZdlPvmSt11align_val_t, 0, (SIZED ALIGNED), (, bytes, alignment))                            \
    X(_ZdaPvmSt11align_val_t, 0, (SIZED ALIGNED), (, bytes, alignment))                            \
    X(_ZdlPvSt11align_val_tRKSt9nothrow_t, 0, (ALIGNED NOTHROW), (, alignment, tag))               \
    X(_ZdaPvSt11align_val_tRKSt9nothrow_t, 0, (ALIGNED NOTHROW), (, alignment, tag))

#define UNPACK(...) __VA_ARGS__
