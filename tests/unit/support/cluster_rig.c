#include "cluster_rig.h"

wire *api_server;
ml_kubeconfig *api_config;
ml_client *api_client;

const char *cluster_kubeconfig(const char *cluster, const char *user)
{
    return rig_file("config", rig_text("current-context: x\n"
                                       "contexts: [{name: x, context: {cluster: c, user: u}}]\n"
                                       "clusters: [{name: c, cluster: {%s}}]\n"
                                       "users: [{name: u, user: {%s}}]\n",
                                       cluster, user));
}

void cluster_start(wire_protocol protocol, const char *user)
{
    identity self = identity_new("server", "IP:127.0.0.1");
    api_server = rig_server(protocol, protocol == WIRE_PLAIN ? NULL : &self);
    rig_file("ca.crt", self.cert);
    const char *cluster =
        rig_text("server: '%s/prefix/', certificate-authority: ca.crt", wire_url(api_server));
    ml_error error;
    if (ml_kubeconfig_load(cluster_kubeconfig(cluster, user), NULL, &api_config, &error) < 0)
        fail_msg("%s", error.message);
    api_client = ml_client_new(&rig_loop, rig_clock, api_config);
}

int cluster_end(void **state)
{
    ml_client_close(api_client);
    ml_kubeconfig_free(api_config);
    api_client = NULL;
    api_config = NULL;
    return rig_end(state);
}

outcome *cluster_send(ml_client_request request)
{
    outcome *result = rig_outcome();
    if (!request.path)
        request.path = "/api";
    ml_client_send(api_client, &request, rig_on_done, result);
    assert_int_equal(result->ends, 0);
    return result;
}

wire_request *cluster_round_trip(void)
{
    outcome *result = cluster_send((ml_client_request){0});
    wire_request *seen = rig_request(api_server);
    wire_reply(seen, 200, "", "");
    AWAIT(result->ends);
    assert_int_equal(result->status, 200);
    return seen;
}

wire_request *cluster_watch(outcome **result)
{
    *result = cluster_send((ml_client_request){
        .watch = true, .no_retry = true, .timeout = 600, .on_chunk = rig_on_chunk});
    wire_request *seen = rig_request(api_server);
    wire_begin(seen);
    return seen;
}
