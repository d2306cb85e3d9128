/* Names that try to be markup, separators and figures. Each function keeps one block.
 * Only clang takes such symbols. */
#include "testing.h"

#include <pthread.h>

/* Mangled, or else the names in the debug information would be used. */
void markup(void) __asm__("_Z42f</script><img src=x onerror=alert(1)><!--");
void separators(void) __asm__("_Z13semi;colon 42");

SITE void markup(void)
{
    keep(malloc(3000)); /* </script><script>alert(2)</script> */
}

SITE void separators(void)
{
    keep(malloc(2000));
}

static void in_odd_file(void);

int main(void)
{
    pthread_setname_np(pthread_self(), "<b>a;\n\xff</b>");
    markup();
    separators();
    in_odd_file();
    return 0;
}

#line 1 "/nowhere/<svg onload=alert(3)>.c"
static SITE void in_odd_file(void)
{
    keep(malloc(1000));
}
