/* Opened late, so its thread-local data is allocated on demand. */
static __thread void *volatile slots[1024];

void plugin_store(void *block)
{
    slots[500] = block;
}
