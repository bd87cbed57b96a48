#include <curl/curl.h>
#include <signal.h>
#include <stdio.h>

#include "moonloop/lua_host.h"

int main(int argc, char **argv)
{
    signal(SIGPIPE, SIG_IGN);
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) {
        fputs("moonloop: cannot start libcurl\n", stderr);
        return 1;
    }
    int code = ml_host_main("runtime/cli/main.lua", argc, argv);
    curl_global_cleanup();
    return code;
}
