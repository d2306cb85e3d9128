/* Linked with heaptally-malloc. Says whether the kernel started it as it starts a setuid program.
 */
#include "hazards.h"

#include <sys/auxv.h>

int main(void)
{
    keep(malloc(100));
    printf("%lu\n", getauxval(AT_SECURE));
}
