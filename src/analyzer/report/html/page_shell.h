/* The report page without its data. The build makes these from web/. */
#pragma once

extern const char page_before_data[];
extern const char page_after_data[];

/* The value for a Content-Security-Policy header. It allows the page's own script and style, by
 * their hashes, and no request of any kind. The page also states it in a meta element. */
extern const char page_security_policy[];
