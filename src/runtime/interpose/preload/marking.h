/* An allocator may call hooked functions itself: its calloc may call malloc, for example. Such a
 * call must not be recorded, so the thread is marked while it is in the allocator. Allocators that
 * are known not to do this are called directly. */
#pragma once

/* Replaces those of the next malloc family that need it by marking versions. */
void marking_install(void);
